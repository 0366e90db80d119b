#include "buffer/replacement.hpp"

#include <algorithm>
#include <utility>

#include "file/open_file.hpp"

namespace pageio::detail {
namespace {

using namespace state;

// Shares of the pool. Past the greatest, probation would push out a hot set of half the pool.
constexpr std::uint32_t least_probation_percent = 5;
constexpr std::uint32_t first_probation_percent = 10;
constexpr std::uint32_t greatest_probation_percent = 45;
constexpr std::uint32_t near_miss_percent = 10;

// A slow disk is kept busy only if so many victims of the pool can be on their way out at once.
constexpr std::uint32_t leaving_pages_of_pool = 1024;
constexpr std::uint32_t leaving_bytes_of_pool = 8 << 20;  // If that is more.
constexpr std::uint32_t leaving_pages_of_partition = 64;  // At least, if it is large enough.

// The sweeps for one victim take about this many steps at most, however large the partition is.
// After that, each further sweep takes only a few.
constexpr std::uint32_t max_steps = 1024;
constexpr std::uint32_t min_steps_of_a_sweep = 16;

// Hits can spoil a choice before it is carried out.
constexpr int max_choices = 4;

// Pages whose write failed are tried again after this many victims, which double with each failure.
// A failure may be slow, and it takes the time of whoever needs a frame.
constexpr std::uint32_t first_retry_interval = 64;
constexpr std::uint32_t max_retry_interval = 65536;

bool was_reused(FrameState word) { return has_all(word, mapped | valid) && has_any(word, reuses); }

}  // namespace

Replacement::Replacement(const Context& context, std::uint32_t partition, std::uint32_t size)
    : frames_(context.frames),
      ghosts_(context.ghosts),
      clock_(context.clock),
      frame_count_(context.frame_count),
      write_shares_(context.write_shares),
      partitioning_(context.partitioning),
      partition_(partition),
      leaving_of_pool_(
          std::max(leaving_pages_of_pool, leaving_bytes_of_pool / context.page_bytes)) {
  queues_.fill(IndexList(context.links));
  set_size(size);
}

// With several partitions, each gets a chunk of new pages at a time, and a batch of writes is
// filled from several of them.
void Replacement::set_size(std::uint32_t size) {
  const bool is_alone = partitioning_.count() == 1;
  const bool grows = std::exchange(size_, size) < size;
  touched_ = std::min(touched_, size);
  max_fresh_ = std::clamp(size / 128, is_alone ? 1 : Partitioning::chunk_frames / 2, 256U);
  max_leaving_ = std::clamp(
      size / 4, 4U, std::max(leaving_of_pool_ / partitioning_.count(), leaving_pages_of_partition));
  write_batch_ = std::clamp(size / (is_alone ? 64 : 32), 4U, is_alone ? 16U : 32U);
  probation_target_ = grows ? std::max(probation_target_, share(first_probation_percent))
                            : std::min(probation_target_, share(greatest_probation_percent));
}

Victim Replacement::take_last() {
  const FrameId id = partitioning_.nth_frame_of(partition_, size_ - 1);
  if (touched_ < size_) return {AllocStatus::ok, id};
  if (frames_[id].queue != empty) return evict(id);
  dequeue(id);
  return {AllocStatus::ok, id};
}

Victim Replacement::take(const OpenFile* for_file, bool spares_stale_reads) {
  if (!queues_[empty].empty()) return {AllocStatus::ok, queues_[empty].pop_front()};
  if (touched_ < size_)
    return {AllocStatus::ok, partitioning_.nth_frame_of(partition_, touched_++)};

  steps_ = 0;
  claimant_ = for_file;
  spares_stale_reads_ = spares_stale_reads;
  if (const FrameId id = revisit_unwritable();
      id != no_index && must_be_written(frames_[id].word().load())) {
    return {AllocStatus::dirty, id};
  }
  const auto is_clean = [&](FrameId id) {
    return id != no_index && !must_be_written(frames_[id].word().load());
  };
  for (int choice = 0; choice < max_choices;) {
    FrameId id = next_victim();
    while (id != no_index && !is_clean(id) &&
           queues_[to_write].size() + queues_[written].size() < max_leaving_) {
      add_ghost(id, frames_[id].word().load());
      move(id, to_write);
      id = next_victim();
    }
    const FrameId leaving = first_leaving();
    if (leaving != no_index && (is_clean(leaving) || !is_clean(id))) id = leaving;
    if (id == no_index) break;
    if (id == leaving && is_another_files_write(id, frames_[id].word().load())) {
      move(id, probation);  // Which makes room to set the next dirty victim aside.
      continue;
    }
    if (!spares_stale_reads && frames_[id].word().has_any(reading))
      return {AllocStatus::stale_read, id};
    ++choice;
    if (const Victim victim = evict(id); victim.status != AllocStatus::busy) return victim;
  }
  return {};
}

void Replacement::prefetch() const {
  if (!queues_[fresh].empty()) os::prefetch_for_write(&frames_[queues_[fresh].front()]);
  const FrameId next = queues_[probation].front();
  if (next == no_index) return;
  // The last call has fetched this frame's descriptor, so its tag can be read without waiting.
  prefetch_for_eviction(next);
  if (const FrameId second = queues_[probation].next(next); second != no_index) {
    os::prefetch_for_write(&frames_[second]);
  }
}

void Replacement::prefetch_victims(std::uint32_t count) const {
  if (has_room()) return;
  const IndexList& queue = queues_[probation];
  for (FrameId id = queue.front(); id != no_index && count-- > 0; id = queue.next(id)) {
    prefetch_for_eviction(id);
  }
}

void Replacement::prefetch_for_eviction(FrameId id) const {
  if (const Frame& frame = frames_[id]; frame.word().has_any(mapped)) {
    const PageIndex& index = frame.file.load()->index;
    os::prefetch_for_write(&index.bucket(frame.block));
    ghosts_.prefetch(index.hash(frame.block));
  }
}

FrameId Replacement::next_victim() {
  FrameId id = no_index;
  if (short_of_frames_for_ > 0) --short_of_frames_for_;
  if (spare_probation_for_ > 0) {
    --spare_probation_for_;
  } else {
    id = sweep_probation(probation_target_);
    // Deep look-ahead can fill the whole queue. Do not walk it again for every page.
    if (id == no_index && queues_[probation].size() > probation_target_) {
      const std::uint32_t size = queues_[probation].size();
      if (size > size_ / 2 && std::exchange(short_of_frames_for_, size / 8) == 0)
        id = sweep_probation(0);
      if (id == no_index) spare_probation_for_ = std::min(size, max_steps) / 8;
    }
  }
  if (id == no_index) id = sweep_main();
  if (id == no_index) id = sweep_probation(0);
  if (id == no_index) id = sweep_main();
  if (id == no_index && (!queues_[unwritable].empty() || queues_[fresh].size() > size_ / 2)) {
    // The newest pages may be all that is clean, or all that a shrink has left.
    while (!queues_[fresh].empty()) move(queues_[fresh].front(), probation);
    id = sweep_probation(0);
  }
  return id;
}

bool Replacement::is_another_files_write(FrameId id, FrameState word) const {
  return claimant_ != nullptr && has_any(word, writing) && frames_[id].file != claimant_;
}

bool Replacement::is_spared(FrameId id, FrameState word) const {
  if (claimant_ != nullptr && must_be_written(word) && frames_[id].file != claimant_) {
    const OpenFile& file = *frames_[id].file;
    if (has_any(word, writing)
            ? frames_[id].queue < to_write
            : !write_shares_.has_room_for_a_batch(file.id, file.identity().first))
      return true;
  }
  const bool is_in_the_way = short_of_frames_for_ > 0 || frames_[id].queue == main;
  if (has_any(word, reserved) && !clock_.has_lapsed(frames_[id], is_in_the_way)) return true;
  if (has_all(word, reading | prefetched)) return spares_stale_reads_;
  return has_any(word, held & ~writing);
}

std::uint32_t Replacement::steps_allowed() const {
  return std::max(max_steps - std::min(steps_, max_steps), min_steps_of_a_sweep);
}

FrameId Replacement::sweep_probation(std::uint32_t down_to) {
  const IndexList& queue = queues_[probation];
  const std::uint32_t end = steps_ + std::min(queue.size(), steps_allowed());
  for (; steps_ < end && queue.size() > down_to; ++steps_) {
    const FrameId id = queue.front();
    const FrameState word = frames_[id].word().load();
    if (was_reused(word)) {
      frames_[id].word().forget_reuses();
      frames_[id].is_untried = false;
      move(id, main);
    } else if (is_spared(id, word)) {
      move(id, probation);
    } else {
      return id;
    }
  }
  return no_index;
}

// If its steps run out among pages that are all in use, it settles for the least used of them.
FrameId Replacement::sweep_main() {
  const IndexList& queue = queues_[main];
  // A frame's count is gone after three turns, unless hits keep coming.
  const std::uint32_t end =
      steps_ + std::min(4 * std::min(queue.size(), max_steps), steps_allowed());
  FrameId least_used = no_index;
  FrameState least_reuses = reuses;
  for (std::uint32_t spared_in_a_row = 0; steps_ < end && spared_in_a_row < queue.size();
       ++steps_) {
    const FrameId id = queue.front();
    const FrameState word = frames_[id].word().load();
    spared_in_a_row = is_spared(id, word) ? spared_in_a_row + 1 : 0;
    if (spared_in_a_row == 0) {
      if (!was_reused(word)) return id;
      if (least_used == no_index || (word & reuses) < least_reuses) {
        least_used = id;
        least_reuses = word & reuses;
      }
    }
    if (was_reused(word)) {
      frames_[id].word().spend_reuse();
      frames_[id].is_untried = false;
    }
    move(id, main);
  }
  if (least_used != no_index) frames_[least_used].word().forget_reuses();
  return least_used;
}

FrameId Replacement::first_leaving() {
  // A write that others have overtaken must not keep their frames from being used.
  if (const IndexList& queue = queues_[written];
      !queue.empty() && frames_[queue.front()].word().has_any(writing) &&
      !frames_[queue.back()].word().has_any(dirty | held | reuses)) {
    return queue.back();
  }
  for (const Queue queue : {written, to_write}) {
    while (!queues_[queue].empty()) {
      const FrameId id = queues_[queue].front();
      const FrameState word = frames_[id].word().load();
      if (queue == written && (word & (dirty | writing)) == dirty && frames_[id].io_error.load()) {
        move(id, unwritable);
      } else if (was_reused(word) || is_spared(id, word)) {
        move(id, was_reused(word) ? main : probation);
      } else {
        return id;
      }
    }
  }
  return no_index;
}

// One batch at a time is tried again, and its first page stands for it. Returns that page when the
// caller is to write it now, and else no_index. After a success the next batch follows at once.
FrameId Replacement::revisit_unwritable() {
  ++victims_since_retry_;
  if (retried_ != no_index) {
    const Frame& frame = frames_[retried_];
    const bool is_under_way = frame.queue == to_write || frame.word().has_any(writing);
    if (is_under_way && victims_since_retry_ < max_retry_interval) return no_index;
    const bool has_failed = must_be_written(frame.word().load()) && frame.io_error.load();
    retry_interval_ =
        has_failed ? std::clamp(2 * retry_interval_, first_retry_interval, max_retry_interval) : 0;
    victims_since_retry_ = 0;
    retried_ = no_index;
  }
  const IndexList& queue = queues_[unwritable];
  if (queue.empty()) return no_index;
  if (!must_be_written(frames_[queue.front()].word().load())) {
    retry_interval_ = 0;  // A checkpoint has written it, so the cause may be gone.
    move(queue.front(), probation);
  } else if (victims_since_retry_ > retry_interval_) {
    victims_since_retry_ = 0;
    retried_ = queue.front();
    for (std::uint32_t i = 0; i < write_batch_ && !queue.empty(); ++i) {
      frames_[queue.front()].word().forget_reuses();  // Else it would leave again without a try.
      move(queue.front(), to_write);
    }
  }
  return retried_;
}

FrameId Replacement::next_unwritable() {
  const FrameId oldest = queues_[unwritable].front();
  if (oldest != no_index) move(oldest, unwritable);
  return oldest;
}

Victim Replacement::evict(FrameId id) {
  const FrameState word = frames_[id].word().load();
  if (has_any(word, held & ~writing)) return {};
  if (must_be_written(word)) return {AllocStatus::dirty, id};
  if (!try_take(id, word)) return {};
  add_ghost(id, word);
  return {AllocStatus::ok, id, word};
}

void Replacement::add_ghost(FrameId id, FrameState word) {
  const Frame& frame = frames_[id];
  if ((word & (mapped | prefetched)) != mapped || frame.queue >= to_write) return;
  ghosts_.add(frame.file.load()->index.hash(frame.block), partition_, frame.queue == main);
}

bool Replacement::try_take(FrameId id, FrameState seen) {
  if (!frames_[id].word().try_take(seen)) return false;
  dequeue(id);
  return true;
}

bool Replacement::try_hand_over(FrameId from, FrameState seen, FrameId to) {
  if (!frames_[from].word().try_take(seen)) return false;
  frames_[to].queue = frames_[from].queue;
  frames_[to].is_untried = frames_[from].is_untried;
  queues_[frames_[to].queue].insert_after(from, to);
  dequeue(from);
  free(from);
  return true;
}

void Replacement::set_aside(FrameId id) {
  frames_[id].word().forget_reuses();
  move(id, to_write);
}

std::uint32_t Replacement::heat_of(FrameId id) const {
  const FrameState word = frames_[id].word().load();
  if (!has_all(word, mapped | valid)) return 0;
  return static_cast<std::uint32_t>(2 * (word & reuses) / one_reuse) +
         (frames_[id].queue == main && !frames_[id].is_untried ? 1 : 0);
}

void Replacement::admit(FrameId id, std::uint64_t hash) {
  frames_[id].is_untried = false;
  if (++unreported_ >= std::min(frame_count_.load(std::memory_order_relaxed) / 16, 32U))
    clock_.note_admitted(std::exchange(unreported_, 0), frame_count_);
  if (const auto back = ghosts_.take(hash)) {
    // A slightly longer queue would have kept it.
    if (back->age < share(near_miss_percent)) {
      probation_target_ = back->from_main
                              ? std::max(probation_target_, share(least_probation_percent) + 1) - 1
                              : std::min(probation_target_ + 1, share(greatest_probation_percent));
    }
    if (!back->from_main && back->age < size_) {
      enqueue(id, main);
      return;
    }
  }

  enqueue(id, fresh);
  if (queues_[fresh].size() > max_fresh_) {
    const FrameId settled = queues_[fresh].front();
    if (frames_[settled].word().has_any(reuses)) frames_[settled].word().forget_reuses();
    move(settled, probation);
  }
  // While there is room, pages join the clock untried. A loop that is longer than the pool then
  // keeps its beginning there, and not nothing.
  if (has_room() && queues_[probation].size() > probation_target_) {
    frames_[queues_[probation].front()].is_untried = true;
    move(queues_[probation].front(), main);
  }
}

void Replacement::free(FrameId id) {
  frames_[id].queue = empty;
  queues_[empty].push_front(id);
}

// A load's pages come in runs. If the batch ended within one, its rest would need a request too.
FrameId Replacement::next_to_write(FrameId id, bool is_taken) {
  if (const FrameId due = queues_[probation].front();
      is_taken && due != no_index && id == queues_[to_write].back()) {
    const FrameState word = frames_[due].word().load();
    if ((word & (mapped | dirty | held | reuses)) == (mapped | dirty) &&
        frames_[due].file == frames_[id].file && frames_[due].block == frames_[id].block + 1) {
      add_ghost(due, word);
      move(due, to_write);
    }
  }
  const FrameId next = queues_[to_write].next(id);
  if (is_taken) move(id, written);
  return next;
}

void Replacement::enqueue(FrameId id, Queue queue) {
  frames_[id].queue = queue;
  queues_[queue].push_back(id);
}

void Replacement::dequeue(FrameId id) { queues_[frames_[id].queue].erase(id); }

void Replacement::move(FrameId id, Queue queue) {
  dequeue(id);
  enqueue(id, queue);
}

}  // namespace pageio::detail
