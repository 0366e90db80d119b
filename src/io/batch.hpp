// Builds requests and submits them together.
//
// Invariant 3: no thread blocks, or runs caller code, while it holds unsubmitted requests, because
// another may be waiting for one of them. A thread short of slots submits what it has and
// completes the oldest read or write itself. It waits for a sync only if syncs have every slot.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "io/io.hpp"
#include "io/sequential_run.hpp"

namespace pageio::detail {

// For one thread. Call `submit` before anything that can block; destruction submits too.
class Batch {
 public:
  static constexpr std::uint32_t capacity = 64;
  enum class Then : std::uint8_t { carry_on, wait };

  // An eighth of the slots are kept for the pages that callers are waiting for. The first three
  // kinds take a slot only if one is free, for callers who must not block.
  enum class Need : std::uint8_t { prefetch, optional, urgent, background, demand };

  explicit Batch(Io& io, Need need = Need::background) : io_(io), need_(need) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { submit(); }

  [[nodiscard]] bool may_block() const { return need_ >= Need::background; }

  // Opens a request, which `commit` or `cancel` must end. `target` and `client` must outlive it. It
  // gets up to `gap_pages` pages for gaps. Blocks if no slot is free. False after shutdown, or if
  // it finds none and may not block.
  [[nodiscard]] bool begin(IoOperation operation, const IoTarget& target, std::uint64_t offset,
                           IoClient& client, std::uint32_t gap_pages = 0);

  // Waits until the device has room for a bulk write of so many pages, or of the first of them, and
  // returns how many that is.
  std::size_t make_way(const IoTarget& target, std::size_t pages);

  [[nodiscard]] bool is_open() const { return open_ != nullptr; }

  // These concern the open request.
  [[nodiscard]] IoWaitRef wait_ref() const;
  [[nodiscard]] std::uint32_t gap_pages() const { return open_->gap_count; }
  void add_page(std::uint64_t memory_offset) { open_->transfer.add_page(memory_offset); }
  void add_gap();
  void mark_stamped() { open_->transfer.mark_stamped(); }
  void mark_demand() { open_->transfer.mark_demand(); }
  void mark_data_only() { open_->transfer.mark_data_only(); }
  void commit();
  void commit(SequentialRun& run);  // For a read that looks ahead.
  void commit_bulk_write();         // After `make_way`.
  void cancel();
  // For the batch's only request. Submits it too, and returns how long it took.
  std::chrono::nanoseconds commit_and_wait();

  void submit(Then then = Then::carry_on);

 private:
  Io& io_;
  const Need need_;
  Io::Slot* open_ = nullptr;
  std::uint32_t next_gap_ = 0;
  std::uint32_t count_ = 0;
  union {  // Not cleared, which would cost more than a cached read.
    std::array<IoRequest, capacity> requests_;
  };
};

}  // namespace pageio::detail
