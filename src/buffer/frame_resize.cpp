// The members of FrameStore that change the number of frames.
//
// The descriptors and the address space are there for the greatest size, and never move or go away.
// So a thread that has a stale pointer to a frame, as an optimistic read does, only finds that the
// frame no longer has its page. Frames leave one at a time, from the last down, each by an ordinary
// eviction. Until then a frame is used as any other, so nothing else needs to know of a shrink.
#include <algorithm>

#include "buffer/frame_store.hpp"

namespace pageio::detail {

using namespace state;

// The count comes last. Whoever looks at a frame below it then finds the frame in its partition.
void FrameStore::grow_to(std::uint32_t frames) {
  for (const auto& each : partitions_) {
    Partition& partition = *each;
    const os::Lock lock(partition.mutex);
    partition.replacement.set_size(partitioning_.size_of(partition.number, frames));
    publish(partition);
  }
  frame_count_ = frames;
  size_write_batches();
}

Claim FrameStore::remove_last_frame() {
  const FrameId id = frame_count_ - 1;
  Partition& partition = partition_of(id);
  os::Lock lock(partition.mutex);
  const Victim victim = partition.replacement.take_last();
  if (victim.status != AllocStatus::ok) {
    // A page that was dropped while it was pinned has no file any more.
    return {.status = victim.status,
            .victim = frames_[id].word().has_any(mapped)
                          ? snapshot(id)
                          : FrameSnapshot{nullptr, 0, 0, &frames_[id]}};
  }
  evict(partition, victim);
  if (has_any(victim.was, mapped)) relist(partition, id, frames_[id].file, nullptr);
  partition.replacement.set_size(partitioning_.size_of(partition.number, id));
  frame_count_ = id;
  publish(partition);
  lock.unlock();
  if (id % Partitioning::chunk_frames == 0) size_write_batches();
  return {};
}

std::size_t FrameStore::dirty_pages_from(FrameId first, std::span<FrameSnapshot> out) {
  std::size_t count = 0;
  for (FrameId id = frame_count_; id > first && count < out.size();) {
    if (!must_be_written(frames_[--id].word().load())) continue;
    const os::Lock lock(partition_of(id).mutex);
    if (must_be_written(frames_[id].word().load())) out[count++] = snapshot(id);
  }
  return count;
}

void FrameStore::size_write_batches() {
  const auto in_use = static_cast<std::uint32_t>(std::popcount(partitioning_.in_use(frame_count_)));
  Partition& first = *partitions_[0];
  const os::Lock lock(first.mutex);
  partitions_for_a_batch_ = static_cast<int>(
      std::clamp(batch_pages() / first.replacement.write_batch(), 1U, (in_use + 3) / 4));
}

}  // namespace pageio::detail
