#include "pool/pool.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "io/start_method.hpp"
#include "os/kept_descriptors.hpp"

namespace pageio::detail {
namespace {

using namespace state;

constexpr std::size_t max_pool_pages = std::numeric_limits<std::int32_t>::max();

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
  if (options.max_pool_bytes != 0 && (options.max_pool_bytes < options.pool_bytes ||
                                      options.max_pool_bytes / page > max_pool_pages)) {
    return explained(Errc::invalid_argument, operation, "max_pool_bytes is ",
                     options.max_pool_bytes, ": use 0, or from pool_bytes up to ", max_pool_pages,
                     " pages");
  }
  return detail::validate(options.io);
}

}  // namespace

Result<std::shared_ptr<Pool>> Pool::open(const PoolOptions& options) {
  if (auto checked = validate(options); !checked) return checked.error();
  Result<std::filesystem::path> copies = options.double_write_path;
  if (!copies->empty()) copies = os::resolve(*copies, /*may_be_missing=*/true);
  if (!copies) return copies.error();
  auto memory = PageMemory::create(options);
  if (!memory) return memory.error();
  const auto frames_in = [&](std::size_t bytes) {
    return static_cast<std::uint32_t>(std::min(bytes / options.page_bytes, max_pool_pages));
  };
  FrameStore::Owner store(
      new FrameStore(*std::move(memory), frames_in(options.pool_bytes),
                     frames_in(std::max(options.pool_bytes, options.max_pool_bytes)),
                     options.page_bytes, static_cast<bool>(options.flush_log)));
  auto io =
      Io::open(options.io, store->memory().shared(),
               {.offset = store->memory().gap_offset(),
                .pages = static_cast<std::uint32_t>(PageMemory::gap_bytes / store->page_bytes()),
                .page_bytes = store->page_bytes()});
  if (!io) return io.error();
  return os::share_in_this_process(
      new Pool(std::move(store), *std::move(io), options, *std::move(copies)));
}

Pool::Pool(FrameStore::Owner store, std::unique_ptr<Io> io, const PoolOptions& options,
           std::filesystem::path double_write_path)
    : store_(std::move(store)),
      own_io_(std::move(io)),
      write_back_(*store_, io_, options),
      copies_{.io = io_,
              .directories = directories_,
              .memory = store_->memory().bytes(),
              .scratch_offset = store_->memory().double_write_offset(),
              .page_bytes = store_->page_bytes(),
              .capacity_bytes = options.double_write_bytes,
              .max_writes = write_back_.staging().place_count(),
              .start_writes = std::bind_front(&Staging::start_copied, &write_back_.staging())},
      double_write_(copies_, std::move(double_write_path)) {}

EffectiveSettings Pool::effective() const {
  EffectiveSettings settings = io_.settings();
  if (!in_forked_child()) settings.io_workers = io_.worker_stats().running;
  store_->memory().describe_in(settings);
  return settings;
}

Result<void> Pool::check_open(const char* operation) const {
  if (in_forked_child()) return Error(Errc::wrong_process, {.operation = operation});
  if (files_.is_closed()) return Error(Errc::closed, {.operation = operation});
  return {};
}

PoolStats Pool::stats() const {
  return {.io = io_.counters().io_stats(),
          .workers = io_.worker_stats(),
          .cache = io_.counters().cache_stats()};
}

std::vector<RequestInFlight> Pool::requests_in_flight(const OpenFile* file) const {
  std::vector<RequestInFlight> requests;
  for (Io::InFlight& each : io_.in_flight()) {
    if (file != nullptr && each.file_id != file->id) continue;
    if (const auto owner = files_.find(each.file_id)) each.request.path = owner->path();
    requests.push_back(std::move(each.request));
  }
  return requests;
}

std::optional<Lsn> Pool::oldest_dirty_lsn() {
  Lsn oldest = no_lsn;
  // In the order of lsns.hpp. The LSNs of a file that closes go on to the losses.
  file_context_.changed_files.for_each([&](std::uint64_t id) {
    const std::shared_ptr<OpenFile> file = files_.find(id);
    if (!file) return;
    oldest = std::min(oldest, pages_of(*file).lsns().oldest);
    oldest = std::min(oldest, file->oldest_lsn());
  });
  oldest = std::min(oldest, files_.oldest_lost_lsn());
  return oldest == no_lsn ? std::nullopt : std::optional(oldest);
}

Result<void> Pool::close() {
  constexpr const char* operation = "close";
  if (auto open = check_open(operation); !open) return open;
  // All that is likely to fail comes first, while every file is still open.
  auto pages = pages_to_write(files_.files(), operation);
  if (!pages) return pages.error();
  for (const auto& file : files_.files()) {
    auto unpinned = check_not_pinned(*file, operation);
    if (!unpinned && !file->is_closed()) return unpinned;
  }
  if (auto written = write_back_.write_all(*pages); !written) return written;

  // A failed sync closes its file, so this is the only chance to tell of it.
  // Syncing them all first lets their retirements share a record.
  std::uint64_t synced = 0;
  Result<void> outcome = sync_files(*this, changed_files(), {}, synced);
  if (outcome) copies_.pool = double_write::Context::Pool::closing;
  const ScopeExit reopen([&] { copies_.pool = double_write::Context::Pool::open; });
  for (const auto& file : files_.files()) {
    Result<void> closed = close_file(*file);
    if (!closed && closed.error().code() == Errc::closed && file->is_closed())
      closed = file->sync();
    keep_first_failure(outcome, std::move(closed));
  }
  Result<void> closed = files_.close(/*only_if_empty=*/true);
  if (closed) {
    end(&Pool::abandon_file);
    // It goes before any other failure, since no later call could tell of it.
    if (auto told = files_.take_untold_failure(); !told) return told;
  }
  keep_first_failure(outcome, std::move(closed));
  return outcome;
}

Result<void> Pool::discard() {
  if (auto open = check_open("discard"); !open) return open;
  Result<void> closed = files_.close();
  if (!closed) return closed;
  copies_.pool = double_write::Context::Pool::crashing;
  end(&Pool::abandon_file);
  return {};
}

void Pool::close_unattended() {
  if (in_forked_child() || !files_.close()) return;
  copies_.pool = double_write::Context::Pool::closing;
  end(&Pool::close_file_unattended);
}

void Pool::end(void (Pool::*close_one)(OpenFile&)) {
  io_.helpers().finish(Helpers::Work::warm_up);  // Its callback may use the caller's objects.
  const os::Lock no_resize(resize_mutex);
  write_back_.stop_helpers();
  io_.helpers().finish(Helpers::Work::memory);
  while (const std::shared_ptr<OpenFile> file = files_.file_after(0)) (this->*close_one)(*file);
  os::close_kept_descriptors();
  io_.shutdown();
  store_->memory().close(/*keep_pages=*/store_->has_pins());
}

FileTable::Files Pool::changed_files() {
  FileTable::Files files;
  file_context_.changed_files.for_each([&](std::uint64_t id) {
    if (std::shared_ptr<OpenFile> file = files_.find(id)) files.push_back(std::move(file));
  });
  std::ranges::sort(files, {}, &OpenFile::id);
  return files;
}

Result<std::vector<FrameSnapshot>> Pool::pages_to_write(const FileTable::Files& files,
                                                        const char* operation, Lsn up_to) {
  std::vector<FrameSnapshot> pages;
  for (const auto& file : files) pages_of(*file).add_dirty_to(pages, up_to);
  if (auto unlatched = check_latches(pages, operation); !unlatched) return unlatched.error();
  return pages;
}

// Writing a page that the caller has latched would wait for ever, so that is an error. Pages that
// are only provisionally dirty are left out where that is safe: the caller's own, if it has not
// changed them, and another thread's, unless their records could be in the log already.
Result<void> Pool::check_latches(std::vector<FrameSnapshot>& dirty_pages, const char* operation) {
  Result<void> outcome;
  std::erase_if(dirty_pages, [&](const FrameSnapshot& page) {
    Frame& frame = *page.frame;
    const auto is_provisional = [&] {
      return (frame.word().load() & (provisional | writing)) == provisional;
    };
    const bool took_latch = frame.latch_owner == os::thread_number();
    if (is_provisional() && !store_->log().is_in_use() &&
        !(took_latch && has_changed(*store_, frame)))
      return true;
    if (!outcome || !is_held_by_this_thread(frame)) return false;
    if (is_provisional() && !has_changed(*store_, frame)) {
      // The caller may empty its log next, and then log this page's change.
      store_->change_of(frame).durable_at_latch = no_lsn;
      return true;
    }
    if (frame.word().has_any(dirty | writing)) {
      store_->while_present(
          page, [&] { outcome = page.file->error(Errc::page_held, operation, page.block); });
    }
    return false;
  });
  return outcome;
}

}  // namespace pageio::detail
