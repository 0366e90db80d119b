// The C API: fills a file of 100 pages, and then sums a byte of each through a stream.
#include <stdio.h>
#include <stdlib.h>

#include <pageio/pageio.h>

enum { page_count = 100, place = 100 };

static void check(int code) {
  if (code == PAGEIO_OK) return;
  (void)fprintf(stderr, "%s\n", pageio_last_error());
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "count.dat";

  pageio_pool* pool = NULL;
  const pageio_pool_options pool_options = {.struct_size = sizeof pool_options,
                                            .pool_bytes = 16 << 20};
  check(pageio_pool_open(&pool_options, &pool));
  pageio_file* file = NULL;
  const pageio_file_options options = {.struct_size = sizeof options,
                                       .mode = PAGEIO_OPEN_CREATE,
                                       .checksum = PAGEIO_CHECKSUM_CRC32C};
  check(pageio_file_open(pool, path, &options, &file));

  pageio_page page;
  check(pageio_file_grow_to(file, page_count));
  for (uint64_t block = 0; block < page_count; ++block) {
    check(pageio_file_pin(file, block, PAGEIO_LATCH_EXCLUSIVE, &page));
    ((unsigned char*)page.bytes)[place] = (unsigned char)block;
    check(pageio_page_mark_dirty(&page));
    pageio_page_release(&page);
  }

  pageio_stream* stream = NULL;
  check(pageio_stream_open_range(file, 0, page_count, NULL, &stream));
  int sum = 0;
  int code = 0;
  while ((code = pageio_stream_next(stream, PAGEIO_LATCH_SHARED, &page)) != PAGEIO_END) {
    check(code);
    sum += ((const unsigned char*)page.bytes)[place];
    pageio_page_release(&page);
  }

  check(pageio_pool_close(pool));  // Freeing would write too, but could report no failure.
  pageio_stream_free(stream);
  pageio_file_free(file);
  pageio_pool_free(pool);
  printf("sum %d\n", sum);
  return 0;
}
