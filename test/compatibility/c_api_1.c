// Uses the C API from C. Other languages copy its numbers and layouts, so it states those too.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pageio/pageio.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define OK(call) REQUIRE((call) == PAGEIO_OK)

static void require(int holds, const char* condition, int line) {
  if (holds) return;
  (void)fprintf(stderr, "line %d: %s: %s\n", line, condition, pageio_last_error());
  exit(EXIT_FAILURE);
}

static void require_sequence(const long* values, size_t count, long first, long step, int line) {
  for (size_t i = 0; i < count; ++i)
    require(values[i] == first + ((long)i * step), "a number or an offset", line);
}

#define SEQUENCE(first, step, ...)              \
  require_sequence((const long[]){__VA_ARGS__}, \
                   sizeof((const long[]){__VA_ARGS__}) / sizeof(long), first, step, __LINE__)

static void check_numbers(void) {
  SEQUENCE(0, 1, PAGEIO_OK, PAGEIO_INVALID_ARGUMENT, PAGEIO_OUT_OF_RANGE, PAGEIO_CORRUPT_PAGE,
           PAGEIO_FILE_SHRANK, PAGEIO_PARTIAL_PAGE, PAGEIO_POOL_EXHAUSTED, PAGEIO_CLOSED,
           PAGEIO_BUSY, PAGEIO_PAGE_HELD, PAGEIO_ALREADY_OPEN, PAGEIO_LOCKED, PAGEIO_READ_ONLY,
           PAGEIO_WRONG_PROCESS, PAGEIO_NOT_A_FILE, PAGEIO_DIRECT_IO_UNSUPPORTED,
           PAGEIO_METHOD_UNAVAILABLE, PAGEIO_WORKER_FAILED, PAGEIO_OUT_OF_MEMORY,
           PAGEIO_SYNC_FAILED);
  SEQUENCE(21, 3, PAGEIO_LOG_FAILED, PAGEIO_CALLBACK_FAILED);
  REQUIRE(PAGEIO_FILE_GREW == 25 && PAGEIO_NONE == -1);
  SEQUENCE(27, 1, PAGEIO_FILE_DELETED, PAGEIO_CHANGES_LOST);
  SEQUENCE(1000, 1, PAGEIO_END, PAGEIO_ABSENT);
  SEQUENCE(0, 1, PAGEIO_METHOD_AUTOMATIC, PAGEIO_METHOD_SYNC, PAGEIO_METHOD_WORKER,
           PAGEIO_METHOD_IO_URING);
  SEQUENCE(0, 1, PAGEIO_OPEN_READ_ONLY, PAGEIO_OPEN_READ_WRITE, PAGEIO_OPEN_CREATE,
           PAGEIO_OPEN_CREATE_NEW);
  SEQUENCE(0, 1, PAGEIO_CHECKSUM_NONE, PAGEIO_CHECKSUM_CRC32C, PAGEIO_CHECKSUM_POSTGRES,
           PAGEIO_CHECKSUM_POSTGRES_ANY_PAGE);
  SEQUENCE(0, 1, PAGEIO_LATCH_NONE, PAGEIO_LATCH_SHARED, PAGEIO_LATCH_EXCLUSIVE);
}

static void check_layouts(void) {
#define AT(field) offsetof(pageio_pool_options, field)
  SEQUENCE(0, 8, AT(struct_size), AT(pool_bytes), AT(max_pool_bytes));
  SEQUENCE(24, 4, AT(page_bytes), AT(method), AT(io_workers), AT(max_requests), AT(worker_threads),
           AT(background_writer), AT(prefault), AT(no_huge_pages));
  SEQUENCE(56, 8, AT(worker_path), AT(double_write_path), AT(double_write_bytes), AT(flush_log),
           AT(log_context));
#undef AT
#define AT(field) offsetof(pageio_file_options, field)
  SEQUENCE(8, 4, AT(mode), AT(direct), AT(checksum), AT(checksum_offset), AT(checksum_salt));
  SEQUENCE(32, 8, AT(first_block), AT(no_reserve_space));
  SEQUENCE(44, 4, AT(no_lock), AT(permissions), AT(change_checksum), AT(no_repair_torn_pages));
#undef AT
#define AT(field) offsetof(pageio_stream_options, field)
  SEQUENCE(8, 4, AT(io_concurrency), AT(max_gap_bytes), AT(combine_limit_bytes));
  SEQUENCE(24, 4, AT(unordered), AT(all_needed));
#undef AT
#define AT(field) offsetof(pageio_checkpoint_options, field)
  SEQUENCE(8, 8, AT(bytes_per_second), AT(up_to_lsn), AT(on_progress), AT(progress_context));
#undef AT
#define AT(field) offsetof(pageio_checkpoint_progress, field)
  SEQUENCE(8, 8, AT(pages_total), AT(pages_done), AT(bytes_written), AT(files_total),
           AT(files_synced));
#undef AT
#define AT(field) offsetof(pageio_stats, field)
  SEQUENCE(8, 8, AT(reads), AT(bytes_read), AT(writes), AT(bytes_written), AT(syncs), AT(retries),
           AT(failures), AT(hits), AT(misses), AT(evictions), AT(look_ahead_used),
           AT(look_ahead_wasted), AT(read_stalls), AT(write_stalls), AT(stall_nanoseconds),
           AT(unmarked_changes), AT(pages_repaired));
#undef AT
#define AT(field) offsetof(pageio_page, field)
  SEQUENCE(0, 8, AT(bytes), AT(size), AT(block), AT(tag), AT(internal));
  REQUIRE(sizeof(pageio_page) == 96);
}

static int flush_log(void* asked, uint64_t lsn, uint64_t* durable) {
  *durable = *(uint64_t*)asked = lsn;
  return PAGEIO_OK;
}

static int keep_progress(void* last, const pageio_checkpoint_progress* progress) {
  *(pageio_checkpoint_progress*)last = *progress;
  return 0;
}

static int count_down(void* left, uint64_t* block, uint64_t* tag) {
  if (*(uint64_t*)left == 0) return PAGEIO_END;
  *block = --*(uint64_t*)left;
  *tag = *block + 100;
  return PAGEIO_OK;
}

static unsigned char* mark_in(const pageio_page* page) { return (unsigned char*)page->bytes + 100; }

static const pageio_file_options writing = {.struct_size = sizeof writing,
                                            .mode = PAGEIO_OPEN_CREATE_NEW,
                                            .checksum = PAGEIO_CHECKSUM_CRC32C,
                                            .checksum_offset = 4,
                                            .checksum_salt = 7};

// Each of its 20 pages gets its own number.
static void write_file(pageio_pool* pool, const uint64_t* asked) {
  pageio_file* file = NULL;
  pageio_page page;
  uint64_t number = 1;
  int needs_image = 0;
  OK(pageio_file_open(pool, "c_api_1.dat", &writing, &file));
  REQUIRE(pageio_file_extend(file, 10, &number) == PAGEIO_OK && number == 0);
  OK(pageio_file_grow_to(file, 30));
  OK(pageio_file_truncate(file, 20));
  for (uint64_t block = 0; block < pageio_file_block_count(file); ++block) {
    OK(pageio_file_overwrite(file, block, &page));
    *mark_in(&page) = (unsigned char)block;
    OK(pageio_page_mark_dirty(&page));
    OK(pageio_page_mark_logged(&page, 10 + block));
    REQUIRE(pageio_page_needs_image(&page, &needs_image) == PAGEIO_OK && needs_image);
    OK(pageio_page_mark_imaged(&page, 11 + block));
    REQUIRE(pageio_page_needs_image(&page, &needs_image) == PAGEIO_OK && !needs_image);
    pageio_page_release(&page);
  }

  const uint64_t up_to = 14;
  pageio_checkpoint_progress last = {0};
  const pageio_checkpoint_options partial = {.struct_size = sizeof partial,
                                             .bytes_per_second = 1 << 30,
                                             .up_to_lsn = &up_to,
                                             .on_progress = keep_progress,
                                             .progress_context = &last};
  OK(pageio_pool_checkpoint(pool, &partial));
  REQUIRE(last.struct_size >= 48 && last.pages_done == 5 && last.files_synced == 1 && *asked == 15);
  REQUIRE(pageio_pool_oldest_dirty_lsn(pool, &number) == PAGEIO_OK && number == 15);
  pageio_pool_note_log_durable(pool, 100);
  OK(pageio_file_write_back(file));
  OK(pageio_file_flush(file));
  REQUIRE(pageio_pool_oldest_dirty_lsn(pool, &number) == PAGEIO_OK && number == UINT64_MAX &&
          *asked == 15);
  OK(pageio_pool_checkpoint(pool, NULL));
  OK(pageio_file_close(file));
  pageio_file_free(file);
  OK(pageio_pool_forget_copies(pool, "c_api_1.dat"));
}

// Of the pages' marks and tags. It frees the stream.
static uint64_t sum_of(pageio_stream* stream) {
  pageio_page page;
  uint64_t sum = 0;
  while (pageio_stream_next(stream, PAGEIO_LATCH_SHARED, &page) == PAGEIO_OK) {
    REQUIRE(*mark_in(&page) == page.block && page.size == 4096);
    sum += page.block + page.tag;
    pageio_page_release(&page);
  }
  pageio_stream_reset(stream);
  pageio_stream_free(stream);
  return sum;
}

static void read_file(pageio_pool* pool) {
  pageio_file_options reading = writing;
  reading.mode = PAGEIO_OPEN_READ_ONLY;
  const int descriptor = open("c_api_1.dat", O_RDONLY);
  pageio_file* file = NULL;
  pageio_page page;
  OK(pageio_file_open_descriptor(pool, descriptor, &reading, &file));

  const uint64_t blocks[] = {9, 3, 4};
  size_t started = 0;
  REQUIRE(pageio_file_try_pin(file, 9, PAGEIO_LATCH_NONE, &page) == PAGEIO_ABSENT);
  REQUIRE(pageio_file_prefetch(file, blocks, 3, &started) == PAGEIO_OK && started == 3);
  REQUIRE(pageio_file_prefetch_range(file, 0, 5, &started) == PAGEIO_OK && started == 3);
  REQUIRE(pageio_file_pin(file, 9, PAGEIO_LATCH_NONE, &page) == PAGEIO_OK && page.bytes == NULL);
  REQUIRE(pageio_page_latch(&page, PAGEIO_LATCH_SHARED) == PAGEIO_OK && *mark_in(&page) == 9);
  pageio_page_release(&page);

  const pageio_stream_options options = {
      .struct_size = sizeof options, .max_gap_bytes = PAGEIO_NONE, .unordered = 1, .all_needed = 1};
  pageio_stream* stream = NULL;
  uint64_t left = 3;
  REQUIRE(pageio_stream_open_range(file, 0, 20, &options, &stream) == PAGEIO_OK &&
          sum_of(stream) == 190);
  REQUIRE(pageio_stream_open_list(file, blocks, 3, NULL, &stream) == PAGEIO_OK &&
          sum_of(stream) == 16);
  REQUIRE(pageio_stream_open_callback(file, count_down, &left, NULL, &stream) == PAGEIO_OK &&
          sum_of(stream) == 306);

  pageio_stats stats = {.struct_size = sizeof stats};
  REQUIRE(pageio_file_stats(file, &stats) == PAGEIO_OK && stats.bytes_read == UINT64_C(20) * 4096 &&
          stats.writes == 0);
  REQUIRE(pageio_pool_stats(pool, &stats) == PAGEIO_OK && stats.writes > 0);
  OK(pageio_file_discard(file));
  pageio_file_free(file);
  OK(close(descriptor));
}

int main(void) {
  REQUIRE(strchr(pageio_version(), '.') != NULL);
  check_numbers();
  check_layouts();
  (void)remove("c_api_1.dat");
  (void)remove("c_api_1.copies");

  uint64_t asked = 0;
  const pageio_pool_options options = {.struct_size = sizeof options,
                                       .pool_bytes = 1 << 20,
                                       .max_pool_bytes = 2 << 20,
                                       .page_bytes = 4096,
                                       .method = PAGEIO_METHOD_WORKER,
                                       .double_write_path = "c_api_1.copies",
                                       .flush_log = flush_log,
                                       .log_context = &asked};
  pageio_pool* pool = NULL;
  pageio_file* file = NULL;
  uint32_t method = 0;
  OK(pageio_pool_open(&options, &pool));
  REQUIRE(pageio_pool_method(pool, &method) == PAGEIO_OK && method == PAGEIO_METHOD_WORKER);
  OK(pageio_pool_resize(pool, 2 << 20));
  REQUIRE(pageio_file_open(pool, "c_api_1.dat", NULL, &file) == -ENOENT && file == NULL);
  REQUIRE(strstr(pageio_last_error(), "c_api_1.dat") != NULL &&
          strstr(pageio_last_error(), pageio_strerror(-ENOENT)) != NULL);
  write_file(pool, &asked);
  read_file(pool);
  OK(pageio_pool_close(pool));
  REQUIRE(pageio_pool_close(pool) == PAGEIO_CLOSED);
  pageio_pool_free(pool);
  return 0;
}
