#include "workers/work_queue.hpp"

#include <algorithm>
#include <cerrno>

#include "os/futex.hpp"

namespace pageio::wire {
namespace {

// A state word has its phase in the low two bits. The position tells a queued request from later
// ones in its slot, so that a worker that was slow to look cannot claim out of turn, and a waiter
// that was slow to sleep does not sleep through a stranger's request.
constexpr std::uint32_t idle = 0;
constexpr std::uint32_t done = 3;
constexpr std::uint32_t queued(std::uint64_t position) {
  return static_cast<std::uint32_t>(position << 2) | 1;
}
constexpr bool is_queued(std::uint32_t word) { return (word & 3) == queued(0); }
constexpr std::uint32_t running(std::uint32_t worker, std::uint32_t queued_as) {
  return (queued_as << 11) | (worker << 2) | 2;
}
constexpr bool is_run_by(std::uint32_t worker, std::uint32_t word) {
  return word % (1U << 11) == running(worker, 0);
}
static_assert(max_io_workers < (1U << 9));

}  // namespace

std::size_t WorkQueue::bytes_for(std::uint32_t slots) {
  return sizeof(Header) + (slots * sizeof(Body));
}

WorkQueue::WorkQueue(std::span<std::byte> memory)
    : header_(reinterpret_cast<Header*>(memory.data())),
      bodies_(reinterpret_cast<Body*>(&memory[sizeof(Header)])) {}

void WorkQueue::prepare(const IoRequest& request) const {
  Body& body = bodies_[request.id.slot];
  body.request = request;
  std::ranges::copy(request.segments, body.segments.begin());
  header_->states[request.id.slot].is_watched.store(false, std::memory_order_relaxed);
  header_->states[request.id.slot].word.store(idle, std::memory_order_release);
}

void WorkQueue::push(std::uint32_t slot) const {
  if (slot >= header_->slots_used) header_->slots_used = slot + 1;
  const std::uint64_t position = header_->tail;
  header_->ring[position % ring_size].store(static_cast<std::uint16_t>(slot),
                                            std::memory_order_relaxed);
  header_->states[slot].word.store(queued(position), std::memory_order_release);
  header_->tail = position + 1;
}

bool WorkQueue::withdraw(RequestId id, const std::function<bool()>& is_current) const {
  // Its entry stays in the ring while the slot is used again, and the ring must not overflow.
  if (backlog() >= max_io_requests / 2) return false;
  os::Atomic<std::uint32_t>& word = header_->states[id.slot].word;
  std::uint32_t seen = word;
  if (!is_queued(seen) || !is_current() ||
      !word.compare_exchange_strong(seen, running(max_io_workers, seen))) {
    return false;
  }
  finish(id.slot, {.id = id, .error = ECANCELED});
  return true;
}

bool WorkQueue::is_done(std::uint32_t slot) const { return header_->states[slot].word == done; }

// The slot may serve a later request by now, whose end could be long in coming.
void WorkQueue::sleep_on(std::uint32_t slot, const std::function<bool()>& is_current) const {
  State& state = header_->states[slot];
  ++state.sleepers;
  const std::uint32_t word = state.word;
  if (word != done && is_current()) os::futex_wait(state.word, word, os::Scope::shared_memory);
  --state.sleepers;
}

bool WorkQueue::has_unfinished() const {
  return std::ranges::any_of(std::span(header_->states).first(header_->slots_used),
                             [](const State& state) { return state.word != done; });
}

void WorkQueue::recover(std::uint32_t worker, int error) const {
  for (std::uint32_t slot = 0; slot < header_->slots_used; ++slot) {
    const std::uint32_t word = header_->states[slot].word;
    if (is_run_by(worker, word)) finish(slot, {.id = bodies_[slot].request.id, .error = error});
    if (word == done) announce(slot);
  }
}

std::optional<std::uint32_t> WorkQueue::claim(std::uint32_t worker) const {
  for (;;) {
    std::uint64_t position = header_->head;
    if (position >= header_->tail) return std::nullopt;
    const std::uint32_t slot = header_->ring[position % ring_size];
    std::uint32_t expected = queued(position);
    const bool won =
        header_->states[slot].word.compare_exchange_strong(expected, running(worker, expected));
    // Losers move the head too, because the winner may be dead by now.
    header_->head.compare_exchange_strong(position, position + 1);
    if (won) return slot;
  }
}

IoRequest WorkQueue::request(std::uint32_t slot) const {
  IoRequest request = bodies_[slot].request;
  request.segments = std::span(bodies_[slot].segments).first(request.segments.size());
  return request;
}

void WorkQueue::finish(std::uint32_t slot, const IoCompletion& result) const {
  bodies_[slot].result = result;
  header_->states[slot].word = done;
  announce(slot);
}

void WorkQueue::announce(std::uint32_t slot) const {
  header_->finished[slot / 64] |= std::uint64_t{1} << (slot % 64);
  const State& state = header_->states[slot];
  if (state.sleepers > 0) os::futex_wake_all(state.word, os::Scope::shared_memory);
  if (!state.is_watched) return;
  ++header_->watched_ends;
  os::futex_wake_all(header_->watched_ends, os::Scope::shared_memory);
}

}  // namespace pageio::wire
