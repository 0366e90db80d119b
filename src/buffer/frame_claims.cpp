// The members of FrameStore that give frames to pages.
#include <algorithm>

#include "buffer/frame_store.hpp"

namespace pageio::detail {
namespace {

using namespace state;

// A thread passes over this many partitions whose mutex is taken before it waits for one.
constexpr int max_passed_over = 4;

}  // namespace

FrameStore::Claim FrameStore::claim(Io& io, OpenFile& file, std::span<const BlockNumber> blocks,
                                    FillMode mode, IoWaitRef wait_ref, std::span<Frame*> out,
                                    Search search) {
  for (const BlockNumber block : blocks.subspan(1)) prefetch_for_claim(file, block);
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
  for (std::uint32_t tried = 0; claim.count < blocks.size() && tried < partition_count();) {
    if (claim_chunk(request, claim)) continue;
    if (claim.status == AllocStatus::stale_read) {
      // A read that nobody waits for may never end: under `sync` it would not even begin.
      if (!io.cancel(*claim.stale_read)) io.poll();
      if (io.is_finished(*claim.stale_read)) claim.stale_read.reset();
      if (claim.stale_read && is_ahead(mode)) break;  // Look-ahead has outrun the device.
      continue;
    }
    if (claim.status != AllocStatus::busy) break;
    ++tried;
  }
  if (claim.status == AllocStatus::busy && search == Search::to_the_last_frame) {
    claim_as_last_resort(request, claim);
    claim.is_last_resort = true;
  }
  for (const Frame* frame : out.first(claim.count)) memory_->prepare_up_to(offset_of(*frame));
  return claim;
}

// Invariant 5: a failure is not cached. False if the block is present and has not failed.
bool FrameStore::drop_if_failed(const OpenFile& file, BlockNumber block) {
  const Frame* frame = PageTable::find(file, block);
  if (frame == nullptr) return true;
  if (!frame->word().has_any(failed)) return false;
  Partition& partition = partition_of(id_of(*frame));
  const os::Lock lock(partition.mutex);
  if (frame->word().has_all(mapped | failed)) try_drop(partition, id_of(*frame), 0);
  return true;
}

// No page is evicted while any partition has a free frame.
FrameStore::Partition& FrameStore::lock_a_partition(std::uint32_t first) {
  std::uint64_t candidates = with_room_.members();
  if (candidates == 0) candidates = partitioning_.in_use(frame_count_);
  std::uint32_t number = PartitionSet::first_from(first, candidates);
  for (int passed_over = 0; passed_over < max_passed_over; ++passed_over) {
    if (partitions_[number]->mutex.try_lock()) return *partitions_[number];
    number = PartitionSet::first_from(number + 1, candidates);
  }
  partitions_[number]->mutex.lock();
  return *partitions_[number];
}

// Claims frames in one partition, as far as the end of the cursor's chunk. False if it met an
// obstacle, which `claim` then names.
bool FrameStore::claim_chunk(const Request& request, Claim& claim) {
  constexpr std::uint32_t chunk = Partitioning::chunk_frames;
  os::Atomic<FrameId>& cursor = cursors_[os::thread_shard()].position;
  FrameId position = cursor.load(std::memory_order_relaxed);
  Partition& partition = lock_a_partition(partitioning_.partition_of(position));
  partition.mutex.assert_held();
  const os::Lock lock(partition.mutex, std::adopt_lock);
  position = (partition.number * chunk) + (position % chunk);
  const FrameId end = (partition.number + 1) * chunk;

  const auto wanted = static_cast<std::uint32_t>(request.blocks.size() - claim.count);
  if (wanted > 1) partition.replacement.prefetch_victims(std::min(wanted, end - position));

  bool goes_on = may_claim(request, claim);
  for (; goes_on && position < end && claim.count < request.blocks.size(); ++position) {
    if (!partition.replacement.has_room()) {
      with_room_.set(partition.number, false);
      if (with_room_.members() != 0) break;
    }
    goes_on = give(partition,
                   partition.replacement.take(writes_end_alone_ ? &request.file : nullptr,
                                              claim.stale_read.has_value()),
                   request, claim);
  }
  publish(partition);
  if (position < end) partition.replacement.prefetch();
  cursor.store(claim.status == AllocStatus::busy ? end : position, std::memory_order_relaxed);
  return goes_on;
}

// Call it under a partition's mutex. Whoever closes a file takes each of those mutexes after
// setting the flag, and so finds the pages of every claim that did not see it. `closing` is read
// first, because it is cleared after `closed` is set.
bool FrameStore::may_claim(const Request& request, Claim& claim) {
  claim.status = request.file.closing ? AllocStatus::closing : AllocStatus::ok;
  return claim.status == AllocStatus::ok && !request.file.closed;
}

// Gives the victim's frame to the request's next block. False if there is no frame, or the block is
// not as the caller thought.
bool FrameStore::give(Partition& partition, const Victim& victim, const Request& request,
                      Claim& claim) {
  claim.status = victim.status;
  if (victim.status != AllocStatus::ok) {
    if (victim.status == AllocStatus::dirty) claim.victim = snapshot(victim.frame);
    if (victim.status == AllocStatus::stale_read)
      claim.stale_read = frames_[victim.frame].wait_ref.load();
    return false;
  }
  Frame& frame = frames_[victim.frame];
  const OpenFile* old_file = has_any(victim.was, mapped) ? frame.file.load() : nullptr;
  evict(partition, victim);

  OpenFile& file = request.file;
  const BlockNumber block = request.blocks[claim.count];
  const bool by_reading = is_by_reading(request.mode);
  {
    // `zeros_from` is read under the bucket's lock, once the block is known to be absent. Any
    // earlier, and another thread could make the page, write it and have it evicted in between. Its
    // contents would then be replaced by zeros.
    PageTable::Bucket bucket(table_, file, block);
    if (bucket.find() != nullptr || block >= file.block_count ||
        (request.mode != FillMode::overwrite && by_reading != (block < file.zeros_from))) {
      partition.replacement.free(victim.frame);
      relist(partition, victim.frame, old_file, nullptr);
      return false;
    }
    frame.has_image = false;
    frame.file.store(&file, std::memory_order_relaxed);
    frame.block.store(block, std::memory_order_relaxed);
    frame.io_error.store({}, std::memory_order_relaxed);
    if (by_reading) frame.wait_ref.store(request.wait_ref, std::memory_order_relaxed);
    if (is_ahead(request.mode))
      clock_.stamp(frame, request.mode == FillMode::prefetch ? Reservation::of_prefetch
                                                             : Reservation::of_stream);
    frame.raise_version();
    frame.word().map(request.mode, file.writable);
    order_page_bytes(std::memory_order_release);
    bucket.insert(victim.frame);
  }
  relist(partition, victim.frame, old_file, &file);
  partition.replacement.admit(victim.frame, file.index.hash(block));
  request.out[claim.count++] = &frame;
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
void FrameStore::claim_as_last_resort(const Request& request, Claim& claim) {
  const os::Lock lock(last_resort_mutex_);
  Claim hopeful{.status = AllocStatus::exhausted};  // A page to write, or else a read to wait for.
  FrameSnapshot failed_write{};
  const std::span<Frame> frames = frames_.items().first(frame_count_);
  for (FrameId id = 0; id < frames.size(); ++id) {
    const FrameState word = frames_[id].word().watch_pins();
    if (has_any(word, pins) && !has_any(word, reading)) continue;
    if (try_claim_frame(id, request, claim)) return;
    if (claim.status == AllocStatus::dirty && frames_[id].io_error.load()) {
      failed_write = claim.victim;
    } else if (hopeful.status != AllocStatus::dirty) {
      if (claim.status == AllocStatus::dirty) hopeful.victim = claim.victim;
      if (has_any(word, reading) && claim.status == AllocStatus::busy) {
        hopeful.victim.frame = &frames_[id];
      }
      hopeful.status = claim.status;
    }
  }
  // Another thread may have taken the last frame for the same block.
  const bool is_present = [&] {
    const PageTable::Bucket bucket(table_, request.file, request.blocks[0]);
    return bucket.find() != nullptr;
  }();
  claim = is_present ? Claim() : hopeful;
  if (claim.status != AllocStatus::exhausted) return;

  const auto stayed_unavailable = [&](const Frame& frame) {
    const FrameState word = frame.word().load();
    return (has_any(word, pins) && has_any(word, continuously_pinned)) ||
           (failed_write.frame != nullptr && must_be_written(word));
  };
  // A shrink that fails puts the count back before it says that it has ended.
  const auto asks_for_frames_back = [&] {
    Shrink seen = Shrink::under_way;
    return shrink_.compare_exchange_strong(seen, Shrink::unwanted) || seen == Shrink::unwanted;
  };
  if (!std::ranges::all_of(frames, stayed_unavailable) || asks_for_frames_back() ||
      frame_count_ != frames.size()) {
    claim.status = AllocStatus::busy;
  } else if (failed_write.frame != nullptr) {
    claim = {.status = AllocStatus::unwritable, .victim = failed_write};
    choose_unwritable(claim);
  }
}

// True if the search is over. Else `claim` says why this frame cannot be had.
bool FrameStore::try_claim_frame(FrameId id, const Request& request, Claim& claim) {
  Partition& partition = partition_of(id);
  const os::Lock lock(partition.mutex);
  if (!may_claim(request, claim)) return true;
  Replacement& replacement = partition.replacement;
  if (id >= frame_count_) {  // A resize is under way.
    claim.status = AllocStatus::busy;
    return false;
  }
  give(partition, replacement.has_room() ? replacement.take(nullptr, true) : replacement.evict(id),
       request, claim);
  publish(partition);
  return claim.status == AllocStatus::ok;
}

// The one that has waited longest is tried, so that callers' tries go round all the files.
void FrameStore::choose_unwritable(Claim& claim) {
  for (std::uint32_t tried = 0; tried < partition_count(); ++tried) {
    Partition& partition = *partitions_[next_unwritable_++ % partition_count()];
    const os::Lock lock(partition.mutex);
    const FrameId id = partition.replacement.next_unwritable();
    if (id == no_index) continue;
    if ((frames_[id].word().load() & (held | mapped | dirty)) == (mapped | dirty)) {
      claim.victim = snapshot(id);
    }
    return;
  }
}

}  // namespace pageio::detail
