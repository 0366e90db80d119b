#include "pool/replacement.hpp"

#include <algorithm>
#include <bit>

#include "pool/page_table.hpp"

namespace pageio::detail {
namespace {

using namespace state;

bool is_spared(FrameState word) { return has_any(word, held | expected); }
bool was_reused(FrameState word) { return has_all(word, mapped | valid) && has_any(word, reuses); }
bool must_be_written(FrameState word) { return has_all(word, mapped | dirty); }

std::uint32_t fingerprint(std::uint64_t hash) { return static_cast<std::uint32_t>(hash) * 2 + 1; }

}  // namespace

Replacement::Replacement(std::span<Frame> frames)
    : frames_(frames),
      links_(frames.size()),
      probation_target_(static_cast<std::uint32_t>(frames.size() / 10)),
      ghosts_(std::bit_ceil(frames.size())) {}

Victim Replacement::take() {
  if (!free_.empty()) return {Shortage::none, free_.pop_front()};
  if (const FrameId next = untouched_from(); next < frames_.size()) {
    untouched_.store(next + 1, std::memory_order_relaxed);
    return {Shortage::none, next};
  }

  Victim victim;
  if (spare_probation_for_ > 0) {
    --spare_probation_for_;
  } else {
    victim = sweep_probation(probation_target_);
    // Deep look-ahead can fill the whole queue. Do not walk it again for every page.
    if (victim.shortage == Shortage::busy && probation_.size() > probation_target_) {
      spare_probation_for_ = probation_.size() / 8;
    }
  }
  if (victim.shortage == Shortage::busy) victim = sweep_main();
  if (victim.shortage == Shortage::busy) victim = sweep_probation(0);
  if (victim.shortage == Shortage::busy) victim = sweep_main();
  return victim;
}

Victim Replacement::sweep_probation(std::uint32_t down_to) {
  for (std::uint32_t steps = probation_.size(); steps > 0 && probation_.size() > down_to; --steps) {
    const FrameId id = probation_.front();
    Frame& frame = frames_[id];
    const FrameState word = frame.word;
    if (was_reused(word)) {
      frame.word &= ~reuses;
      enqueue(probation_.pop_front(), main);
      continue;
    }
    const Victim victim = is_spared(word) ? Victim() : evict(id, word);
    if (victim.was_mapped && !has_any(word, unused)) {
      const std::uint64_t hash = frame.file.load()->hash(frame.block);
      ghost(hash) = {.fingerprint = fingerprint(hash), .eviction = ++evictions_};
    }
    if (victim.shortage != Shortage::busy) return victim;
    postpone(id);
  }
  return {};
}

Victim Replacement::sweep_main() {
  // A frame's count is gone after three turns, unless hits keep coming.
  const std::uint64_t max_steps = std::uint64_t{4} * main_.size();
  std::uint32_t spared_in_a_row = 0;
  for (std::uint64_t step = 0; step < max_steps && spared_in_a_row < main_.size(); ++step) {
    const FrameId id = main_.front();
    const FrameState word = frames_[id].word;
    spared_in_a_row = is_spared(word) ? spared_in_a_row + 1 : 0;
    if (was_reused(word)) {
      frames_[id].word -= one_reuse;  // Others only add to it.
    } else if (!is_spared(word)) {
      if (const Victim victim = evict(id, word); victim.shortage != Shortage::busy) return victim;
    }
    postpone(id);
  }
  return {};
}

// Invariant 7. Pins come and go during a pass, so seeing each frame pinned proves nothing. But if
// no frame loses `watched` between two passes, there was a moment when all were pinned.
Victim Replacement::take_any() {
  Victim best{Shortage::exhausted};
  for (FrameId id = 0; id < frames_.size(); ++id) {
    const FrameState word = frames_[id].update(
        [](FrameState seen) { return has_any(seen, pins) ? seen | watched : seen; });
    if (has_any(word, pins) && !has_any(word, reading)) continue;
    const Victim victim = has_any(word, held) ? Victim() : evict(id, word);
    if (victim.shortage == Shortage::none) return victim;
    if (best.shortage != Shortage::dirty) best = victim;
  }
  const auto stayed_pinned = [](const Frame& frame) {
    const FrameState word = frame.word;
    return has_any(word, pins) && has_any(word, watched);
  };
  if (best.shortage == Shortage::exhausted && !std::ranges::all_of(frames_, stayed_pinned)) {
    return {};
  }
  return best;
}

Victim Replacement::evict(FrameId id, FrameState seen) {
  if (must_be_written(seen)) return {Shortage::dirty, id};
  if (!try_take(id, seen)) return {};
  return {Shortage::none, id, has_any(seen, mapped)};
}

bool Replacement::try_take(FrameId id, FrameState seen) {
  if (!frames_[id].word.compare_exchange_strong(seen, 0)) return false;
  queue_of(id).erase(id);
  return true;
}

void Replacement::admit(FrameId id, std::uint64_t hash) {
  const Ghost& trace = ghost(hash);
  const bool came_back =
      trace.fingerprint == fingerprint(hash) && evictions_ - trace.eviction < frames_.size();
  enqueue(id, came_back ? main : probation);
}

void Replacement::free(FrameId id) { free_.push_back(id); }

void Replacement::postpone(FrameId id) {
  queue_of(id).erase(id);
  queue_of(id).push_back(id);
}

std::size_t Replacement::next_dirty(std::span<FrameId> out) const {
  std::size_t count = 0;
  for (const IndexList* queue : {&probation_, &main_}) {
    FrameId id = queue->front();
    for (std::size_t looked = 0; id != no_index && looked < out.size() && count < out.size();
         ++looked, id = queue->next(id)) {
      const FrameState word = frames_[id].word;
      if (must_be_written(word) && !is_spared(word) && !was_reused(word)) out[count++] = id;
    }
  }
  return count;
}

void Replacement::enqueue(FrameId id, Queue queue) {
  frames_[id].queue = queue;
  queue_of(id).push_back(id);
}

Replacement::Ghost& Replacement::ghost(std::uint64_t hash) const {
  return ghosts_[hash >> (64 - std::countr_zero(ghosts_.size()))];
}

}  // namespace pageio::detail
