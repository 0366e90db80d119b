// The C API's pools.
#include <limits>
#include <map>
#include <string_view>

#include "c_api/boundary.hpp"

namespace pageio::detail::c_api {
namespace {

static_assert(PAGEIO_METHOD_IO_URING == static_cast<int>(Method::io_uring));

PoolOptions pool_options_of(const pageio_pool_options& given) {
  if (given.method > PAGEIO_METHOD_IO_URING)
    refuse("method is ", given.method, ": use a PAGEIO_METHOD_ value");
  PoolOptions options{.io = {.method = static_cast<Method>(given.method),
                             .worker_threads = given.worker_threads != 0},
                      .prefault = given.prefault != 0,
                      .huge_pages = given.no_huge_pages == 0,
                      .background_writer = given.background_writer != 0,
                      .max_pool_bytes = given.max_pool_bytes};
  if (given.pool_bytes != 0) options.pool_bytes = given.pool_bytes;
  if (given.page_bytes != 0) options.page_bytes = given.page_bytes;
  if (given.io_workers != 0) options.io.io_workers = given.io_workers;
  if (given.max_requests != 0) options.io.max_requests = given.max_requests;
  if (given.worker_path != nullptr) options.io.worker_path = given.worker_path;
  if (given.double_write_path != nullptr) options.double_write_path = given.double_write_path;
  if (given.double_write_bytes != 0) options.double_write_bytes = given.double_write_bytes;
  if (given.flush_log != nullptr) {
    options.flush_log = [flush = given.flush_log,
                         context = given.log_context](Lsn lsn) -> Result<Lsn> {
      // Python's cffi returns 0 for a callback that raised. The pool never asks for LSN 0.
      Lsn durable = 0;
      if (const int code = flush(context, lsn, &durable))
        return error_of_callback(code, "the log hook");
      if (durable != 0) return durable;
      return explained(Errc::log_failed, "flush the log",
                       "the log hook returned without setting *durable");
    };
  }
  return options;
}

}  // namespace

CheckpointOptions checkpoint_options_of(const pageio_checkpoint_options* given_options) {
  const pageio_checkpoint_options given = read_options(given_options, "pageio_checkpoint_options");
  CheckpointOptions options{.bytes_per_second = given.bytes_per_second};
  if (given.up_to_lsn != nullptr) options.up_to_lsn = *given.up_to_lsn;
  if (given.on_progress == nullptr) return options;
  std::stop_source stop;
  options.stop_token = stop.get_token();
  options.on_progress = [given, stop](const CheckpointProgress& now) mutable {
    const pageio_checkpoint_progress progress{sizeof progress,   now.pages_total, now.pages_done,
                                              now.bytes_written, now.files_total, now.files_synced};
    if (given.on_progress(given.progress_context, &progress) != 0) stop.request_stop();
  };
  return options;
}

}  // namespace pageio::detail::c_api

using namespace pageio::detail::c_api;

int pageio_pool_open(const pageio_pool_options* options, pageio_pool** pool) {
  return make_handle(pool, [&] {
    return pageio::BufferPool::open(pool_options_of(read_options(options, "pageio_pool_options")));
  });
}

int pageio_pool_close(pageio_pool* pool) {
  return guarded([&] { return handle_of(pool).close(); });
}

int pageio_pool_discard(pageio_pool* pool) {
  return guarded([&] { return handle_of(pool).discard(); });
}

void pageio_pool_free(pageio_pool* pool) { delete pool; }

int pageio_pool_checkpoint(pageio_pool* pool, const pageio_checkpoint_options* options) {
  return guarded([&] { return handle_of(pool).checkpoint(checkpoint_options_of(options)); });
}

int pageio_pool_resize(pageio_pool* pool, uint64_t pool_bytes) {
  return guarded([&] { return handle_of(pool).resize(pool_bytes); });
}

int pageio_pool_forget_copies(pageio_pool* pool, const char* path) {
  return guarded([&] { return handle_of(pool).forget_copies(path); });
}

void pageio_pool_note_log_durable(pageio_pool* pool, uint64_t lsn) {
  handle_of(pool).note_log_durable(lsn);
}

int pageio_pool_oldest_dirty_lsn(pageio_pool* pool, uint64_t* lsn) {
  return guarded(lsn, [&]() -> pageio::Result<uint64_t> {
    return handle_of(pool).oldest_dirty_lsn().value_or(std::numeric_limits<uint64_t>::max());
  });
}

int pageio_pool_lost_changes(pageio_pool* pool,
                             void (*visit)(void* context, uint64_t id, const char* path,
                                           uint64_t oldest_lsn),
                             void* context) {
  return guarded([&] {
    for (const pageio::LostChanges& lost : handle_of(pool).lost_changes())
      visit(context, lost.id, lost.path.c_str(), lost.oldest_lsn);
    return int{PAGEIO_OK};
  });
}

int pageio_pool_release_lost_changes(pageio_pool* pool, uint64_t id) {
  return guarded([&] { return handle_of(pool).release_lost_changes(id); });
}

int pageio_pool_method(const pageio_pool* pool, uint32_t* method) {
  return guarded(method, [&]() -> pageio::Result<uint32_t> {
    return static_cast<uint32_t>(handle_of(pool).effective().method);
  });
}

int pageio_pool_resident_pages(const pageio_pool* pool,
                               void (*visit)(void* context, const char* path, uint64_t block),
                               void* context) {
  return guarded([&] {
    const pageio::PageList list = handle_of(pool).resident_pages();
    for (const auto [file, block] : list.pages) visit(context, list.paths[file].c_str(), block);
    return int{PAGEIO_OK};
  });
}

int pageio_pool_warm_up(pageio_pool* pool, const char* const* paths, const uint64_t* blocks,
                        size_t count, void (*on_end)(void* context, uint64_t pages),
                        void* context) {
  return guarded([&] {
    pageio::PageList list;
    std::map<std::string_view, std::uint32_t> places;
    for (std::size_t i = 0; i < count; ++i) {
      const auto [place, is_new] =
          places.try_emplace(paths[i], static_cast<std::uint32_t>(places.size()));
      if (is_new) list.paths.emplace_back(paths[i]);
      list.pages.push_back({place->second, blocks[i]});
    }
    return handle_of(pool).warm_up(std::move(list), [=](std::uint64_t pages) {
      if (on_end != nullptr) on_end(context, pages);
    });
  });
}
