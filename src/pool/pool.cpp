#include "pool/pool.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "base/thread_number.hpp"
#include "pool/latch.hpp"

namespace pageio::detail {
namespace {

using namespace state;

constexpr std::size_t max_pool_pages = std::numeric_limits<std::int32_t>::max();

// Other threads can keep bringing a file's pages back. Closing gives up after this many tries.
constexpr int max_close_rounds = 4;

Result<void> validate(const PoolOptions& options) {
  constexpr const char* operation = "open the pool";
  const std::size_t page = options.page_bytes;
  if (!std::has_single_bit(page) || page < min_page_bytes || page > max_page_bytes) {
    return explained(Errc::invalid_argument, operation, "page_bytes is ", page,
                     ": use a power of two from ", min_page_bytes, " to ", max_page_bytes);
  }
  if (options.pool_bytes / page < min_pool_pages) {
    return explained(Errc::invalid_argument, operation, "pool_bytes is ", options.pool_bytes,
                     ": a pool needs at least ", min_pool_pages, " pages",
                     options.pool_bytes == 0 ? " (an int such as 4 << 30 overflows to 0)" : "");
  }
  return detail::validate(options.io);
}

}  // namespace

Result<std::shared_ptr<Pool>> Pool::open(const PoolOptions& options) {
  if (auto checked = validate(options); !checked) return checked.error();
  auto memory = PageMemory::create(options);
  if (!memory) return memory.error();
  const MethodContext context{.memory = (*memory)->bytes(),
                              .memory_descriptor = (*memory)->descriptor(),
                              .max_requests = options.io.max_requests};
  const std::size_t frames = std::min(options.pool_bytes / options.page_bytes, max_pool_pages);
  FrameStore::Owner store(new FrameStore(*std::move(memory), frames, options.page_bytes));
  auto method = start_method(options.io, context);
  if (!method) return method.error();
  return std::shared_ptr<Pool>(new Pool(std::move(store), *std::move(method), context),
                               [](const Pool* pool) {
                                 if (!pool->in_forked_child()) delete pool;
                               });
}

Pool::Pool(FrameStore::Owner store, StartedMethod method, const MethodContext& context)
    : store_(std::move(store)),
      effective_{.method = method.kind,
                 .worker_threads = method.worker_threads,
                 .huge_pages = store_->memory().has_huge_pages(),
                 .reason = std::move(method.reason)},
      io_(std::move(method.method), context,
          {.offset = store_->memory().offset_of(PageMemory::Area::gaps),
           .pages = static_cast<std::uint32_t>(PageMemory::area_bytes / store_->page_bytes()),
           .page_bytes = store_->page_bytes()}) {
  const std::string& huge = store_->memory().why_no_huge_pages();
  effective_.reason += (effective_.reason.empty() || huge.empty() ? "" : "; ") + huge;
}

EffectiveSettings Pool::effective() const {
  EffectiveSettings settings = effective_;
  if (!in_forked_child()) settings.io_workers = io_.worker_stats().running;
  return settings;
}

Result<void> Pool::check_open(const char* operation) const {
  if (in_forked_child()) return Error(Errc::wrong_process, {.operation = operation});
  if (closed_) return Error(Errc::closed, {.operation = operation});
  return {};
}

Result<std::shared_ptr<OpenFile>> Pool::open_file(const std::filesystem::path& path,
                                                  const FileOptions& options) {
  if (auto open = check_open("open a file"); !open) return open.error();
  auto file = std::make_shared<OpenFile>(shared_from_this(), path, options);
  const Result<os::FileIdentity> identity = file->open();
  if (!identity) return identity.error();

  std::unique_lock lock(mutex_);
  if (!files_.try_emplace(*identity).second) return file->error(Errc::already_open, "open");
  lock.unlock();
  Result<void> started = file->start();  // It may wait for the lock.
  lock.lock();
  if (started && closed_) started = file->error(Errc::closed, "open");
  if (started) return files_[*identity] = file;
  file->release();
  files_.erase(*identity);
  return started.error();
}

Result<void> Pool::drop_clean_pages(OpenFile& file) {
  if (auto unpinned = check_not_pinned(file, "drop the pages"); !unpinned) return unpinned;
  wait_for_io(store_->drop(file, FrameStore::Drop::clean));
  store_->drop(file, FrameStore::Drop::clean);
  return {};
}

Result<void> Pool::close_file(OpenFile& file) {
  constexpr const char* operation = "close";
  if (auto open = file.check_open(operation); !open) return open;
  for (int round = 0; round < max_close_rounds; ++round) {
    if (auto unlatched = check_not_latched(&file, operation); !unlatched) return unlatched;
    if (auto unpinned = check_not_pinned(file, operation); !unpinned) return unpinned;
    if (auto written = write_back_.write_all(store_->pages_with(dirty | writing, &file));
        !written) {
      return written;
    }
    const std::scoped_lock closing(file.closing_mutex());
    if (file.closed)
      return file.error(Errc::closed, operation);  // Its pages may have been dropped.
    const std::vector<PageSighting> left = store_->drop(file, FrameStore::Drop::clean_and_close);
    if (left.empty()) {
      Result<void> synced = file.sync();
      forget(file);
      return synced;
    }
    wait_for_io(left);
  }
  return file.error(Errc::busy, operation, {}, "cannot close: other threads are using the file");
}

Result<void> Pool::discard_file(OpenFile& file) {
  Result<void> unpinned = check_not_pinned(file, "discard");
  if (unpinned) abandon_file(file);
  return unpinned;
}

void Pool::abandon_file(OpenFile& file) {
  const std::scoped_lock closing(file.closing_mutex());
  for (;;) {
    const std::vector<PageSighting> left = store_->drop(file, FrameStore::Drop::all_and_close);
    if (left.empty()) break;
    wait_for_io(left);
  }
  forget(file);
}

Result<void> Pool::checkpoint() {
  constexpr const char* operation = "checkpoint";
  if (auto open = check_open(operation); !open) return open;
  if (auto unlatched = check_not_latched(nullptr, operation); !unlatched) return unlatched;
  const Files files = open_files();  // One that closes meanwhile must still tell of a failed sync.
  Result<void> outcome = write_back_.write_all(store_->pages_with(dirty | writing));
  for (const auto& file : files) keep_first_failure(outcome, file->sync());
  // A pool that was abandoned meanwhile has dropped pages that this call should have written.
  keep_first_failure(outcome, check_open(operation));
  return outcome;
}

Result<void> Pool::close() {
  constexpr const char* operation = "close";
  if (auto open = check_open(operation); !open) return open;
  // All that is likely to fail comes first, while every file is still open.
  if (auto unlatched = check_not_latched(nullptr, operation); !unlatched) return unlatched;
  for (const auto& file : open_files()) {
    auto unpinned = check_not_pinned(*file, operation);
    if (!unpinned && !file->closed) return unpinned;
  }
  if (auto written = write_back_.write_all(store_->pages_with(dirty | writing)); !written) {
    return written;
  }

  // A failed sync closes its file, so this is the only chance to tell of it.
  Result<void> outcome;
  for (const auto& file : open_files()) {
    Result<void> closed = close_file(*file);
    if (!closed && closed.error().code() == Errc::closed) closed = file->sync();
    keep_first_failure(outcome, std::move(closed));
    if (!file->closed) return outcome;
  }
  std::unique_lock lock(mutex_);
  const auto is_open = [](const auto& entry) { return entry.second && !entry.second->closed; };
  if (std::ranges::any_of(files_, is_open)) {
    keep_first_failure(
        outcome, explained(Errc::busy, operation, "cannot close: another thread is opening files"));
  } else if (closed_.exchange(true)) {
    keep_first_failure(outcome, check_open(operation));
  } else {
    lock.unlock();
    end();
  }
  return outcome;
}

void Pool::abandon() {
  if (in_forked_child()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (closed_.exchange(true)) return;
  }
  end();
}

void Pool::end() {
  for (const auto& file : open_files()) abandon_file(*file);
  io_.shutdown();
  store_->memory().close(/*keep_pages=*/store_->has_pins());
}

Pool::Files Pool::open_files() const {
  Files files;
  const std::scoped_lock lock(mutex_);
  for (const auto& [identity, file] : files_) {
    if (file) files.push_back(file);
  }
  return files;
}

// Writing such a page would wait for the caller's own latch.
Result<void> Pool::check_not_latched(const CachedFile* file, const char* operation) {
  for (const PageSighting& page : store_->pages_with(exclusive, file)) {
    if (page.frame->latch_owner != thread_number() || !has_any(page.frame->word, dirty | writing)) {
      continue;
    }
    for (const auto& open : open_files()) {
      if (open.get() == page.file) return open->error(Errc::page_held, operation, page.block);
    }
  }
  return {};
}

Result<void> Pool::check_not_pinned(const OpenFile& file, const char* operation) {
  if (auto open = file.check_open(operation); !open) return open;
  const std::vector<PageSighting> pinned = store_->pages_with(pins, &file);
  if (pinned.empty()) return {};
  return file.error(Errc::busy, operation, pinned.front().block);
}

void Pool::wait_for_io(const std::vector<PageSighting>& pages) {
  for (const PageSighting& page : pages) {
    if (has_any(page.frame->word, reading)) io_.wait(page.frame->ticket);
    wait_until_clear(*page.frame, writing);
  }
}

void Pool::forget(OpenFile& file) {
  // While this is open, no new file can get the inode's number and be taken for this one.
  const os::Descriptor descriptor = file.release();
  const std::scoped_lock lock(mutex_);
  const auto entry = files_.find(file.identity());
  if (entry != files_.end() && entry->second.get() == &file) files_.erase(entry);
}

}  // namespace pageio::detail
