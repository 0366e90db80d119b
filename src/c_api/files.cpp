// The C API's files, and the streams of their pages.
#include <limits>

#include "c_api/boundary.hpp"

namespace pageio::detail::c_api {
namespace {

static_assert(PAGEIO_OPEN_CREATE_NEW == static_cast<int>(OpenMode::create_new));

Checksum checksum_of(const pageio_file_options& given) {
  switch (given.checksum) {
    case PAGEIO_CHECKSUM_NONE: return Checksum::none();
    case PAGEIO_CHECKSUM_CRC32C:
      return Checksum::crc32c(given.checksum_offset, given.checksum_salt);
    case PAGEIO_CHECKSUM_POSTGRES: return Checksum::postgres();
    case PAGEIO_CHECKSUM_POSTGRES_ANY_PAGE: return Checksum::postgres_any_page();
    default: refuse("checksum is ", given.checksum, ": use a PAGEIO_CHECKSUM_ value");
  }
}

FileOptions file_options_of(const pageio_file_options* options) {
  const pageio_file_options given = read_options(options, "pageio_file_options");
  if (given.mode > PAGEIO_OPEN_CREATE_NEW)
    refuse("mode is ", given.mode, ": use a PAGEIO_OPEN_ value");
  return {.mode = static_cast<OpenMode>(given.mode),
          .direct = given.direct != 0,
          .checksum = checksum_of(given),
          .first_block = given.first_block,
          .reserve_space = given.no_reserve_space == 0,
          .lock = given.no_lock == 0,
          .permissions = given.permissions != 0 ? std::filesystem::perms{given.permissions}
                                                : FileOptions().permissions,
          .change_checksum = given.change_checksum != 0,
          .repair_torn_pages = given.no_repair_torn_pages == 0};
}

template <class T>
void set_limit(T& limit, std::int32_t given, const char* name) {
  if (given < PAGEIO_NONE) refuse(name, " is ", given, ": use 0 or more, or PAGEIO_NONE");
  if (given != 0) limit = static_cast<T>(std::max(given, 0));
}

StreamOptions stream_options_of(const pageio_stream_options* given_options) {
  const pageio_stream_options given = read_options(given_options, "pageio_stream_options");
  StreamOptions options{.ordered = given.unordered == 0, .all_needed = given.all_needed != 0};
  set_limit(options.io_concurrency, given.io_concurrency, "io_concurrency");
  set_limit(options.max_gap_bytes, given.max_gap_bytes, "max_gap_bytes");
  if (given.combine_limit_bytes != 0) options.combine_limit_bytes = given.combine_limit_bytes;
  return options;
}

}  // namespace
}  // namespace pageio::detail::c_api

using namespace pageio::detail::c_api;

int pageio_file_open(pageio_pool* pool, const char* path, const pageio_file_options* options,
                     pageio_file** file) {
  return make_handle(file,
                     [&] { return handle_of(pool).open_file(path, file_options_of(options)); });
}

int pageio_file_open_descriptor(pageio_pool* pool, int descriptor,
                                const pageio_file_options* options, pageio_file** file) {
  return make_handle(
      file, [&] { return handle_of(pool).open_descriptor(descriptor, file_options_of(options)); });
}

int pageio_file_close(pageio_file* file) {
  return guarded([&] { return handle_of(file).close(); });
}

int pageio_file_discard(pageio_file* file) {
  return guarded([&] { return handle_of(file).discard(); });
}

int pageio_file_torn_pages(const pageio_file* file,
                           void (*visit)(void* context, uint64_t block, int was_repaired),
                           void* context) {
  return guarded([&] {
    const pageio::TornPages torn = handle_of(file).torn_pages();
    for (const uint64_t block : torn.repaired) visit(context, block, 1);
    for (const uint64_t block : torn.doubtful) visit(context, block, 0);
    return int{PAGEIO_OK};
  });
}

void pageio_file_free(pageio_file* file) { delete file; }

uint64_t pageio_file_block_count(const pageio_file* file) { return handle_of(file).block_count(); }

int pageio_file_extend(pageio_file* file, uint64_t pages, uint64_t* first_new) {
  return guarded(first_new, [&] { return handle_of(file).extend(pages); });
}

int pageio_file_grow_to(pageio_file* file, uint64_t pages) {
  return guarded([&] { return handle_of(file).grow_to(pages); });
}

int pageio_file_truncate(pageio_file* file, uint64_t pages) {
  return guarded([&] { return handle_of(file).truncate(pages); });
}

int pageio_file_truncate_logged(pageio_file* file, uint64_t pages, uint64_t record_end) {
  return guarded([&] { return handle_of(file).truncate(pages, record_end); });
}

int pageio_file_note_write(pageio_file* file, uint64_t offset, const void* bytes, size_t size) {
  const std::span written(static_cast<const std::byte*>(bytes), size);
  return guarded([&] { return handle_of(file).note_write(offset, written); });
}

int pageio_file_refresh(pageio_file* file, uint64_t first) {
  return guarded([&] { return handle_of(file).refresh(first); });
}

int pageio_file_write_back(pageio_file* file) {
  return guarded([&] { return handle_of(file).write_back(); });
}

int pageio_file_flush(pageio_file* file) {
  return guarded([&] { return handle_of(file).flush(); });
}

int pageio_file_prefetch(pageio_file* file, const uint64_t* blocks, size_t count, size_t* started) {
  return guarded(started, [&] { return handle_of(file).prefetch(std::span(blocks, count)); });
}

int pageio_file_prefetch_range(pageio_file* file, uint64_t first, uint64_t end, size_t* started) {
  return guarded(started,
                 [&] { return handle_of(file).prefetch(pageio::BlockRange::between(first, end)); });
}

int pageio_stream_open_range(pageio_file* file, uint64_t first, uint64_t end,
                             const pageio_stream_options* options, pageio_stream** stream) {
  return make_handle(stream, [&] {
    return handle_of(file).stream(pageio::BlockRange::between(first, end),
                                  stream_options_of(options));
  });
}

int pageio_stream_open_list(pageio_file* file, const uint64_t* blocks, size_t count,
                            const pageio_stream_options* options, pageio_stream** stream) {
  return make_handle(stream, [&] {
    return handle_of(file).stream(std::vector(blocks, blocks + count), stream_options_of(options));
  });
}

int pageio_stream_open_callback(pageio_file* file,
                                int (*next)(void* context, uint64_t* block, uint64_t* tag),
                                void* context, const pageio_stream_options* options,
                                pageio_stream** stream) {
  const auto ask = [next, context]() -> pageio::NextBlock {
    // Python's cffi returns 0 for a callback that raised.
    constexpr pageio::BlockNumber unset = std::numeric_limits<pageio::BlockNumber>::max();
    pageio::StreamItem item{.block = unset};
    const int code = next(context, &item.block, &item.tag);
    if (code == PAGEIO_OK && item.block == unset) {
      return pageio::detail::explained(pageio::Errc::callback_failed, "",
                                       "the stream's callback returned without setting *block");
    }
    if (code == PAGEIO_OK) return item;
    if (code == PAGEIO_END) return std::nullopt;
    return error_of_callback(code, "the stream's callback");
  };
  return make_handle(stream,
                     [&] { return handle_of(file).stream(ask, stream_options_of(options)); });
}

void pageio_stream_reset(pageio_stream* stream) { handle_of(stream).reset(); }

void pageio_stream_free(pageio_stream* stream) { delete stream; }
