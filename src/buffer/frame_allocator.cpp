#include "buffer/frame_allocator.hpp"

#include <algorithm>

namespace pageio::detail {
namespace {

using namespace state;

// A thread passes over this many partitions whose mutex is taken before it waits for one.
constexpr int max_passed_over = 4;

}  // namespace

FrameAllocator::FrameAllocator(FrameStore& store, Io& io) : store_(store), io_(io) {
  for (std::uint32_t shard = 0; shard < os::shard_count; ++shard) {
    cursors_[shard].position = shard * Partitioning::chunk_frames;
  }
}

Claim FrameAllocator::claim(OpenFile& file, std::span<const BlockNumber> blocks, FillMode mode,
                            IoWaitRef wait_ref, std::span<Frame*> out, Search search) {
  for (const BlockNumber block : blocks.subspan(1)) store_.prefetch_for_claim(file, block);
  // So that no page is evicted for nothing.
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    Frame* present = PageTable::find(file, blocks[i]);
    const FrameState word = present != nullptr ? present->word().load() : 0;
    if (!has_any(word, mapped) || drop_if_failed(file, blocks[i])) continue;
    if (has_any(word, draining) && !is_ahead(mode))
      return {.status = AllocStatus::draining, .victim = {nullptr, 0, 0, present}};
    blocks = blocks.first(i);
  }

  const Request request{file, blocks, mode, wait_ref, out};
  Claim claim;
  for (std::uint32_t tried = 0; claim.count < blocks.size() && tried < store_.partition_count();) {
    if (claim_chunk(request, claim)) continue;
    // Look-ahead that has outrun the device stops here. A page that is needed passes over the read.
    if (claim.status == AllocStatus::stale_read && (end_stale_read(claim) || !is_ahead(mode)))
      continue;
    if (claim.status != AllocStatus::busy) break;
    ++tried;
  }
  if (claim.status == AllocStatus::busy && search == Search::to_the_last_frame) {
    claim_as_last_resort(request, claim);
    claim.is_last_resort = true;
  }
  // Memory that a direct read is filling cannot become a huge page, and look-ahead never rests.
  if (store_.memory().note_claimed(std::size_t{claim.count} * store_.page_bytes(),
                                   /*at_once=*/file.target().file.direct && is_ahead(mode)))
    store_.move_tables_to_huge_pages();
  for (const Frame* frame : out.first(claim.count))
    store_.memory().prepare_up_to(store_.offset_of(*frame));
  if (claim.count > 0 && store_.memory().lead_is_short(store_.offset_of(*out[0])))
    prepare_ahead_of(*out[0]);
  return claim;
}

// Making a huge page takes milliseconds, which the thread that needs a frame should not wait.
void FrameAllocator::prepare_ahead_of(const Frame& frame) {
  if (!io_.traits().needs_threads_to_overlap_syncs || is_preparing_ || is_preparing_.exchange(true))
    return;
  const auto prepare = [this, &frame] {
    store_.prepare_ahead_of(frame);
    is_preparing_ = false;
  };
  if (!io_.helpers().add(Helpers::Work::memory, prepare)) is_preparing_ = false;
}

// A read that nobody waits for may never end: under `sync` it would not even begin.
bool FrameAllocator::end_stale_read(Claim& claim) {
  if (claim.stale_read && !io_.cancel(*claim.stale_read)) io_.poll();
  if (claim.stale_read && io_.is_finished(*claim.stale_read)) claim.stale_read.reset();
  return !claim.stale_read;
}

// Invariant 5: a failure is not cached. False if the block is present and has not failed.
bool FrameAllocator::drop_if_failed(const OpenFile& file, BlockNumber block) {
  const Frame* frame = PageTable::find(file, block);
  if (frame == nullptr) return true;
  if (!frame->word().has_any(failed)) return false;
  Partition& partition = store_.partition_of(store_.id_of(*frame));
  const os::Lock lock(partition.mutex);
  if (frame->word().has_all(mapped | failed)) store_.try_drop(partition, store_.id_of(*frame), 0);
  return true;
}

// No page is evicted while any partition has a free frame.
FrameStore::Partition& FrameAllocator::lock_a_partition(std::uint32_t first) {
  std::uint64_t candidates = store_.partitions_with_room();
  if (candidates == 0) candidates = store_.partitioning().in_use(store_.frame_count());
  std::uint32_t number = PartitionSet::first_from(first, candidates);
  for (int passed_over = 0; passed_over < max_passed_over; ++passed_over) {
    if (store_.partition(number).mutex.try_lock()) return store_.partition(number);
    number = PartitionSet::first_from(number + 1, candidates);
  }
  store_.partition(number).mutex.lock();
  return store_.partition(number);
}

// Claims frames in one partition, as far as the end of the cursor's chunk. False if it met an
// obstacle, which `claim` then names.
bool FrameAllocator::claim_chunk(const Request& request, Claim& claim) {
  constexpr std::uint32_t chunk = Partitioning::chunk_frames;
  os::Atomic<FrameId>& cursor = cursors_[os::thread_shard()].position;
  FrameId position = cursor.load(std::memory_order_relaxed);
  Partition& partition = lock_a_partition(store_.partitioning().partition_of(position));
  partition.mutex.assert_held();
  const os::Lock lock(partition.mutex, std::adopt_lock);
  position = (partition.number * chunk) + (position % chunk);
  const FrameId end = (partition.number + 1) * chunk;

  const auto wanted = static_cast<std::uint32_t>(request.blocks.size() - claim.count);
  if (wanted > 1) partition.replacement.prefetch_victims(std::min(wanted, end - position));

  const std::uint64_t others = ~(std::uint64_t{1} << partition.number);
  const OpenFile* for_file = io_.traits().completes_without_wait ? &request.file : nullptr;
  bool goes_on = may_claim(request, claim);
  for (; goes_on && position < end && claim.count < request.blocks.size(); ++position) {
    if (!partition.replacement.has_room() && (store_.partitions_with_room() & others) != 0) break;
    const Victim victim = partition.replacement.take(for_file, claim.stale_read.has_value());
    goes_on = give(partition, victim, request, claim);
  }
  store_.publish(partition);
  if (position < end) partition.replacement.prefetch();
  cursor.store(claim.status == AllocStatus::busy ? end : position, std::memory_order_relaxed);
  return goes_on;
}

// Call it under a partition's mutex. Whoever closes a file takes each of those mutexes after
// changing its state, and so finds the pages of every claim that did not see that.
bool FrameAllocator::may_claim(const Request& request, Claim& claim) {
  const OpenFile::State state = request.file.state();
  claim.status = state == OpenFile::State::closing ? AllocStatus::closing : AllocStatus::ok;
  return state == OpenFile::State::open;
}

// Gives the victim's frame to the request's next block. False if there is no frame, or the block is
// not as the caller thought.
bool FrameAllocator::give(Partition& partition, const Victim& victim, const Request& request,
                          Claim& claim) {
  claim.status = victim.status;
  if (victim.status != AllocStatus::ok) {
    if (victim.status == AllocStatus::dirty) claim.victim = store_.snapshot(victim.frame);
    if (victim.status == AllocStatus::stale_read)
      claim.stale_read = store_.frames()[victim.frame].wait_ref.load();
    return false;
  }
  if (!store_.map(partition, victim, request.file, request.blocks[claim.count], request.mode,
                  request.wait_ref))
    return false;
  request.out[claim.count++] = &store_.frames()[victim.frame];
  return true;
}

// For a page that is needed now, when every partition's sweep has met only frames that are in use.
// It takes the first frame that can be had, so it is long only when nearly all are pinned or dirty.
//
// Invariant 7: `exhausted` must mean that all frames were pinned at one moment. Seeing each of them
// pinned does not prove that, because one thread that moves its pin from frame to frame can stay
// just ahead of the pass. So the first pass marks each pinned frame `continuously_pinned`, which is
// lost if the frame is ever without a pin, and a second pass checks the marks. If all have lasted,
// every frame was pinned between the two passes. The same goes for the frames that are clean, when
// all the others cannot be written. One thread searches at a time, or it could renew another's
// marks.
void FrameAllocator::claim_as_last_resort(const Request& request, Claim& claim) {
  const os::Lock lock(last_resort_mutex_);
  Claim hopeful{.status = AllocStatus::exhausted};  // A page to write, or else a read to wait for.
  FrameSnapshot failed_write{};
  const std::span<Frame> frames = store_.frames().first(store_.frame_count());
  for (FrameId id = 0; id < frames.size(); ++id) {
    const FrameState word = store_.frames()[id].word().watch_pins();
    if (has_any(word, pins) && !has_any(word, reading)) continue;
    if (try_claim_frame(id, request, claim)) return;
    if (claim.status == AllocStatus::dirty && store_.frames()[id].io_error.load()) {
      failed_write = claim.victim;
    } else if (hopeful.status != AllocStatus::dirty) {
      if (claim.status == AllocStatus::dirty) hopeful.victim = claim.victim;
      if (has_any(word, reading) && claim.status == AllocStatus::busy) {
        hopeful.victim.frame = &store_.frames()[id];
      }
      hopeful.status = claim.status;
    }
  }
  // Another thread may have taken the last frame for the same block.
  claim = store_.find(request.file, request.blocks[0]) != nullptr ? Claim() : hopeful;
  if (claim.status != AllocStatus::exhausted) return;

  const auto stayed_unavailable = [&](const Frame& frame) {
    const FrameState word = frame.word().load();
    return (has_any(word, pins) && has_any(word, continuously_pinned)) ||
           (failed_write.frame != nullptr && must_be_written(word));
  };
  // A shrink that fails puts the count back before it says that it has ended.
  const auto asks_for_frames_back = [&] {
    auto seen = FrameStore::Shrink::under_way;
    return store_.shrink().compare_exchange_strong(seen, FrameStore::Shrink::unwanted) ||
           seen == FrameStore::Shrink::unwanted;
  };
  if (!std::ranges::all_of(frames, stayed_unavailable) || asks_for_frames_back() ||
      store_.frame_count() != frames.size()) {
    claim.status = AllocStatus::busy;
  } else if (failed_write.frame != nullptr) {
    claim = {.status = AllocStatus::unwritable, .victim = failed_write};
    choose_unwritable(claim);
  }
}

// True if the search is over. Else `claim` says why this frame cannot be had.
bool FrameAllocator::try_claim_frame(FrameId id, const Request& request, Claim& claim) {
  Partition& partition = store_.partition_of(id);
  const os::Lock lock(partition.mutex);
  if (!may_claim(request, claim)) return true;
  Replacement& replacement = partition.replacement;
  if (id >= store_.frame_count()) {  // A resize is under way.
    claim.status = AllocStatus::busy;
    return false;
  }
  give(partition, replacement.has_room() ? replacement.take(nullptr, true) : replacement.evict(id),
       request, claim);
  store_.publish(partition);
  return claim.status == AllocStatus::ok;
}

// The one that has waited longest is tried, so that callers' tries go round all the files.
void FrameAllocator::choose_unwritable(Claim& claim) {
  for (std::uint32_t tried = 0; tried < store_.partition_count(); ++tried) {
    Partition& partition = store_.partition(next_unwritable_++ % store_.partition_count());
    const os::Lock lock(partition.mutex);
    const FrameId id = partition.replacement.next_unwritable();
    if (id == no_index) continue;
    if ((store_.frames()[id].word().load() & (held | mapped | dirty)) == (mapped | dirty)) {
      claim.victim = store_.snapshot(id);
    }
    return;
  }
}

}  // namespace pageio::detail
