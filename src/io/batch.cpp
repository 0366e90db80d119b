#include "io/batch.hpp"

#include <utility>

#include "base/check.hpp"

namespace pageio::detail {

bool Batch::begin(IoOperation operation, const IoTarget& target, std::uint64_t offset,
                  IoClient& client, std::uint32_t gap_pages) {
  PAGEIO_CHECK(open_ == nullptr);
  using Part = FreeSet::Part;
  std::uint32_t tries = 0;
  for (Part part = need_ == Need::demand || need_ == Need::urgent ? Part::all : Part::unreserved;
       ;) {
    open_ = io_.try_acquire(part, gap_pages);
    if (open_ != nullptr) break;
    if (io_.closed_ || !may_block()) return false;
    submit();
    if (io_.finish_oldest_transfer()) continue;
    const bool moves_pages = operation == IoOperation::read || operation == IoOperation::write;
    if (moves_pages && std::exchange(part, Part::all) != Part::all) continue;
    io_.wait_for_syncs_or_builders(tries++);
  }
  open_->client = &client;
  open_->is_prefetch.store(need_ == Need::prefetch, std::memory_order_release);
  open_->transfer.start(operation, target, offset);
  next_gap_ = open_->first_gap;
  return true;
}

// A buffered write only goes to the page cache. A large write needs no more room to start than a
// small one, or small ones could keep it out.
std::size_t Batch::make_way(const IoTarget& target, std::size_t pages) {
  // The limit fades with time, even if the writes before ours have stalled.
  constexpr std::chrono::milliseconds look_again_after(50);
  if (!target.file.direct) return pages;
  std::uint32_t depth = 0;
  const auto has_room = [&] {
    depth = io_.urgencies_ > 0 ? Device::no_limit : target.device->depth();
    return io_.bulk_writes_on(*target.device) < depth;
  };
  while (!has_room()) {
    submit();
    io_.wait_for_any_write(has_room, look_again_after);
  }
  return std::min<std::size_t>(pages, Device::request_pages(depth + 1, target.page_bytes));
}

void Batch::commit_bulk_write() {
  if (const IoTarget& target = open_->transfer.target(); target.file.direct) {
    open_->bulk_writes = &io_.bulk_writes_on(*target.device);
    const std::uint32_t units = Device::units_of(open_->transfer.total_bytes());
    if (const std::uint32_t others = open_->bulk_writes->fetch_add(units))
      target.device->note_bulk(others + units);
  }
  commit();
}

IoWaitRef Batch::wait_ref() const {
  return {.slot = io_.index_of(*open_), .generation = open_->generation};
}

void Batch::add_gap() {
  open_->transfer.add_gap(io_.gaps_.offset + (std::uint64_t{next_gap_} * io_.gaps_.page_bytes));
  next_gap_ = io_.next_gap_[next_gap_];
}

void Batch::commit() {
  Io::Slot& slot = *std::exchange(open_, nullptr);
  if (slot.transfer.operation() == IoOperation::write && !io_.method_stamps_) {
    slot.transfer.stamp(io_.memory_);
  }
  requests_[count_++] = io_.next_request(slot);
  if (count_ == capacity) submit();
}

void Batch::commit(SequentialRun& run) {
  Transfer& read = open_->transfer;
  // The kernel's read-ahead would keep to no depth.
  if (run.add(read.target().file.id, read.offset(), read.total_bytes()) &&
      (!io_.traits().has_device_queue ||
       (run.has_prompt_device() && read.target().device->depth() == Device::no_limit))) {
    read.mark_sequential();
  }
  commit();
}

// The statistics read the clock at both ends anyway, and two more readings would cost 2% of a
// cached read.
std::chrono::nanoseconds Batch::commit_and_wait() {
  const IoWaitRef own = wait_ref();
  commit();
  PAGEIO_CHECK(count_ == 1);
  count_ = 0;
  requests_[0].awaited = true;
  const os::Clock::time_point start = io_.submit_first(std::span(requests_).first(1));
  std::optional<os::Clock::time_point> end;
  while (!io_.is_finished(own)) end = io_.wait_for_progress(own);
  return (end ? *end : os::Clock::now()) - start;
}

void Batch::cancel() { io_.release(*std::exchange(open_, nullptr)); }

void Batch::submit(Then then) {
  PAGEIO_CHECK(open_ == nullptr);
  if (count_ == 0) return;
  const auto requests = std::span(requests_).first(std::exchange(count_, 0));
  requests[0].awaited = then == Then::wait && requests.size() == 1;
  io_.submit_first(requests);
}

}  // namespace pageio::detail
