// Requests on their way to workers and back, in shared memory. The threads of rings use one too.
//
// Invariant 11: workers share no lock and no pool metadata with the host. A worker takes a request
// with one atomic step that also records who took it, so whenever a worker dies, the host can tell
// exactly what it held.
//
//   idle --push--> queued(position) --claim--> running(worker) --finish--> done --push--> ...
//
// The host writes a slot's number into a ring, and workers race for the entry at its head. If they
// took it by moving the head, one that died right after would leave a request that was neither in
// the ring nor known to be its own. So the swap of the slot's state decides the race, and winners
// and losers alike then move the head. The state includes the position in the ring. Otherwise a
// worker that was slow to swap could claim a later request in the same slot, before its turn.
//
// The host withdraws a request by claiming it, as if it were one more worker.
//
// A worker can also die between marking a request `done` and waking its waiter, who would sleep on.
// So `recover` announces every finished request again. A needless announcement does no harm.
#pragma once

#include <pageio/io_method.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "os/primitives.hpp"
#include "workers/worker_table.hpp"

namespace pageio::wire {

// A view of zeroed memory of `bytes_for(slots)` bytes. Thread-safe, except as noted.
class WorkQueue {
 public:
  static std::size_t bytes_for(std::uint32_t slots);
  explicit WorkQueue(std::span<std::byte> memory);

  [[nodiscard]] WorkerTable& workers() const { return header_->workers; }

  // Requests that nobody has claimed.
  [[nodiscard]] std::uint64_t backlog() const {
    const std::uint64_t head = header_->head;
    const std::uint64_t tail = header_->tail;
    return tail > head ? tail - head : 0;
  }

  [[nodiscard]] std::uint64_t claims() const { return header_->head; }

  // Whether the host advises the buffered reads that it expects to miss.
  void set_reads_advised(bool advised) const { header_->reads_advised = advised; }
  [[nodiscard]] bool reads_advised() const { return header_->reads_advised; }

  // For the host. After `prepare`, the slot's earlier request no longer counts as done. Only one
  // thread at a time may push.
  void prepare(const IoRequest& request) const;
  void push(std::uint32_t slot) const;

  // Finishes a request with ECANCELED if no worker has claimed it. `is_current()` must say whether
  // the slot still has the request `id`.
  [[nodiscard]] bool withdraw(RequestId id, const std::function<bool()>& is_current) const;

  [[nodiscard]] bool is_done(std::uint32_t slot) const;
  [[nodiscard]] const IoCompletion& result(std::uint32_t slot) const {
    return bodies_[slot].result;
  }

  // Sleeps unless the request is done, and may return early. `is_current` is as for `withdraw`.
  void sleep_on(std::uint32_t slot, const std::function<bool()>& is_current) const;

  // Has `watched_ends` raised, and its sleeper woken, when the slot's request is finished.
  void watch(std::uint32_t slot) const { header_->states[slot].is_watched = true; }
  [[nodiscard]] os::Atomic<std::uint32_t>& watched_ends() const { return header_->watched_ends; }

  // Whether any request is queued or running.
  [[nodiscard]] bool has_unfinished() const;

  // Calls `visit(slot)` for slots that have finished since the last call, until it returns false.
  // Some of them may have been used again since.
  template <class Visit>
  void for_each_finished(std::uint32_t slots, Visit visit) const;

  // Fails what a dead worker held with `error`, and repeats announcements that it may have missed.
  void recover(std::uint32_t worker, int error) const;

  // For workers. `request` refers to the slot's own segments, and to the host's descriptor.
  [[nodiscard]] std::optional<std::uint32_t> claim(std::uint32_t worker) const;
  [[nodiscard]] IoRequest request(std::uint32_t slot) const;
  void finish(std::uint32_t slot, const IoCompletion& result) const;

 private:
  // Twice the most requests, since one that was claimed or withdrawn stays in the ring for a while.
  static constexpr std::uint32_t ring_size = 2 * max_io_requests;

  struct alignas(64) State {
    os::Atomic<std::uint32_t> word;
    os::Atomic<std::uint32_t> sleepers;
    os::Atomic<bool> is_watched;
  };

  struct Header {
    WorkerTable workers;
    os::Atomic<bool> reads_advised;
    alignas(64) os::Atomic<std::uint32_t> watched_ends;
    alignas(64) os::Atomic<std::uint64_t> head;
    alignas(64) os::Atomic<std::uint64_t> tail;
    os::Atomic<std::uint32_t> slots_used;
    alignas(64) std::array<os::Atomic<std::uint64_t>, max_io_requests / 64> finished;
    std::array<os::Atomic<std::uint16_t>, ring_size> ring;  // Slot numbers.
    std::array<State, max_io_requests> states;
  };

  struct alignas(64) Body {
    IoCompletion result;
    IoRequest request;
    std::array<IoSegment, max_request_pages> segments;
  };

  void announce(std::uint32_t slot) const;

  Header* header_;
  Body* bodies_;
};

template <class Visit>
void WorkQueue::for_each_finished(std::uint32_t slots, Visit visit) const {
  for (std::uint32_t first = 0; first < slots; first += 64) {
    os::Atomic<std::uint64_t>& word = header_->finished[first / 64];
    if (word.load(std::memory_order_relaxed) == 0) continue;
    for (std::uint64_t bits = word.exchange(0); bits != 0;) {
      const std::uint32_t slot = first + static_cast<std::uint32_t>(std::countr_zero(bits));
      bits &= bits - 1;
      if (!visit(slot)) {
        word |= bits;
        return;
      }
    }
  }
}

}  // namespace pageio::wire
