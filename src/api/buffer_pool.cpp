// The public handle on a pool. Its streams are made in read_stream.cpp.
#include <pageio/buffer_pool.hpp>

#include <utility>

#include "api/blocking.hpp"
#include "base/errors.hpp"
#include "io/start_method.hpp"
#include "pool/pool.hpp"

namespace pageio {
namespace {

template <class Open>
Result<File> handle_for(const std::shared_ptr<detail::Pool>& pool, Open open) {
  auto file = detail::blocking(pool, [&] { return detail::or_out_of_memory(open); });
  if (!file) return file.error();
  return detail::FileAccess::handle(pool, *std::move(file));
}

}  // namespace

Result<BufferPool> BufferPool::open(const PoolOptions& options) {
  const os::NoCancellation no_cancellation;
  auto pool = detail::or_out_of_memory([&] { return detail::Pool::open(options); });
  if (!pool) return pool.error();
  BufferPool handle;
  handle.pool_ = *std::move(pool);
  return handle;
}

BufferPool& BufferPool::operator=(BufferPool&& other) noexcept {
  BufferPool previous(std::move(other));
  pool_.swap(previous.pool_);
  return *this;
}

BufferPool::~BufferPool() {
  const os::NoCancellation no_cancellation;
  if (pool_) pool_->close_unattended();
}

Result<File> BufferPool::open_file(const std::filesystem::path& path,
                                   const FileOptions& options) const {
  return handle_for(pool_, [&] { return pool_->open_file(path, options); });
}

Result<File> BufferPool::open_descriptor(int descriptor, const FileOptions& options) const {
  if (descriptor < 0) return Error(detail::errno_code(EBADF), {.operation = "open a descriptor"});
  return handle_for(pool_,
                    [&] { return pool_->open_file(os::path_of(descriptor), options, descriptor); });
}

Result<void> BufferPool::checkpoint(const CheckpointOptions& options) const {
  const Result<void> outcome =
      detail::blocking(pool_, [&] { return take_checkpoint(*pool_, options); });
  return outcome ? pool_->files().take_untold_failure() : outcome;
}

void BufferPool::note_log_durable(Lsn lsn) const noexcept {
  if (pool_) pool_->store().log().note_durable(lsn);
}

Result<void> BufferPool::forget_copies(const std::filesystem::path& path) const {
  return detail::blocking(pool_, [&] { return pool_->forget_copies(path); });
}

Result<void> BufferPool::resize(std::size_t pool_bytes) const {
  return detail::blocking(pool_, [&] { return detail::resize(*pool_, pool_bytes); });
}

PageList BufferPool::resident_pages() const {
  return pool_ && !pool_->in_forked_child() ? detail::resident_pages(*pool_) : PageList();
}

Result<void> BufferPool::warm_up(PageList list, std::function<void(std::uint64_t)> on_end) const {
  return detail::blocking(
      pool_, [&] { return detail::warm_up(pool_, std::move(list), std::move(on_end)); });
}

Result<void> BufferPool::set_io_workers(std::optional<std::uint32_t> count) const {
  if (!pool_) return Error(Errc::closed);
  if (auto open = pool_->check_open("set the workers"); !open) return open;
  if (auto valid = detail::validate_worker_count(count, "set the workers"); !valid) return valid;
  return pool_->io().set_io_workers(count);
}

Result<void> BufferPool::close() {
  return detail::blocking(pool_, [&] { return pool_->close(); });
}

Result<void> BufferPool::discard() {
  return detail::blocking(pool_, [&] { return pool_->discard(); });
}

std::size_t BufferPool::page_bytes() const noexcept {
  return pool_ ? pool_->store().page_bytes() : 0;
}

std::size_t BufferPool::frame_count() const noexcept {
  return pool_ ? pool_->store().frame_count() : 0;
}

EffectiveSettings BufferPool::effective() const {
  return pool_ ? pool_->effective() : EffectiveSettings();
}

std::optional<Lsn> BufferPool::oldest_dirty_lsn() const {
  // An empty handle and a forked child know nothing, so they must let nothing be trimmed.
  return pool_ && !pool_->in_forked_child() ? pool_->oldest_dirty_lsn() : 0;
}

std::vector<LostChanges> BufferPool::lost_changes() const {
  if (!pool_ || pool_->in_forked_child()) return {};
  return pool_->files().lost_changes();
}

Result<void> BufferPool::release_lost_changes(std::uint64_t id) const {
  constexpr const char* operation = "release lost changes";
  if (!pool_) return Error(Errc::closed);
  if (auto open = pool_->check_open(operation); !open) return open;
  if (pool_->files().release_lost_changes(id)) return {};
  return detail::explained(Errc::invalid_argument, operation, "no lost changes have the id ", id,
                           ": take it from BufferPool::lost_changes");
}

PoolStats BufferPool::stats() const {
  return pool_ && !pool_->in_forked_child() ? pool_->stats() : PoolStats();
}

std::vector<RequestInFlight> BufferPool::requests_in_flight() const {
  if (!pool_ || pool_->in_forked_child()) return {};
  return pool_->requests_in_flight(nullptr);
}

}  // namespace pageio
