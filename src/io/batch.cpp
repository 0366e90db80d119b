#include "io/batch.hpp"

#include <utility>

#include "base/check.hpp"

namespace pageio::detail {

bool Batch::begin(IoOperation operation, const IoTarget& target, std::uint64_t offset,
                  IoClient& client, std::uint32_t gap_pages) {
  PAGEIO_CHECK(open_ == nullptr);
  for (;;) {
    open_ = io_.try_acquire(gap_pages);
    if (open_ != nullptr) break;
    if (io_.is_closed()) return false;
    submit();
    io_.finish_oldest();
  }
  open_->client = &client;
  open_->transfer.start(operation, target, offset);
  next_gap_ = open_->first_gap;
  return true;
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
  if (slot.transfer.operation() == IoOperation::read) {
    io_.read_pages_in_flight_.fetch_add(slot.transfer.wanted_count(), std::memory_order_relaxed);
  }
  requests_[count_++] = io_.next_request(slot);
  if (count_ == capacity) submit();
}

void Batch::cancel() { io_.release(*std::exchange(open_, nullptr)); }

void Batch::submit(Then then) {
  PAGEIO_CHECK(open_ == nullptr);
  if (count_ == 0) return;
  const auto requests = std::span(requests_).first(std::exchange(count_, 0));
  requests[0].awaited = then == Then::wait && requests.size() == 1;
  const auto now = Io::Clock::now();
  for (const IoRequest& request : requests) {
    io_.slots_[request.id.slot].submitted.store(now, std::memory_order_release);
  }
  io_.submit(requests);
}

}  // namespace pageio::detail
