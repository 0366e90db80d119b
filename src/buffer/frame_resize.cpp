// The members of FrameStore that change the number of frames.
//
// The descriptors and the address space are there for the greatest size, and never move or go away.
// So a thread that has a stale pointer to a frame, as an optimistic read does, only finds that the
// frame no longer has its page. Frames leave one at a time, from the last down, each by an ordinary
// eviction. If the last frame's page is hot, replacement chooses the victim, and the page moves to
// its frame. Until then a frame is used as any other, so nothing else needs to know of a shrink.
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

// The bucket stays locked throughout. Otherwise another thread could miss the page, and change and
// evict it, before the old bytes appeared in their new frame.
bool FrameStore::try_move(Partition& partition, FrameId from, FrameId to) {
  const Frame& source = frames_[from];
  Frame& target = frames_[to];
  const FrameState word = source.word().load();
  if ((word & (mapped | valid | dirty | held)) != (mapped | valid)) return false;
  OpenFile& file = *source.file;
  {
    PageTable::Bucket bucket(table_, file, source.block);
    if (!partition.replacement.try_hand_over(from, word, to)) return false;
    bucket.erase(from);
    order_page_bytes(std::memory_order_release);
    std::ranges::copy(bytes_of(source), bytes_of(target).begin());
    target.has_image = false;
    target.is_dead = source.is_dead;
    target.needs_sums = source.needs_sums;
    if (file.pipeline() != nullptr && !source.needs_sums)
      stored_version_of(target).set(stored_version_of(source));
    target.file.store(&file, std::memory_order_relaxed);
    target.block.store(source.block, std::memory_order_relaxed);
    target.io_error.store({}, std::memory_order_relaxed);
    target.raise_version();
    target.word().take_over(word);
    bucket.insert(to);
  }
  relist(partition, to, nullptr, &file);
  relist(partition, from, &file, nullptr);
  return true;
}

// If it fails, the page is left to be evicted.
Claim FrameStore::vacate(Partition& partition, FrameId id) {
  if (partition.replacement.heat_of(id) == 0 || frames_[id].word().has_any(dirty | held) ||
      drops_under_way_ > 0) {
    return {};
  }
  const Victim victim = partition.replacement.take(nullptr, /*spares_stale_reads=*/true);
  if (victim.status == AllocStatus::ok) {
    relist(partition, victim.frame, evict(partition, victim), nullptr);
    if (!try_move(partition, id, victim.frame)) partition.replacement.free(victim.frame);
  }
  publish(partition);
  if (victim.status != AllocStatus::dirty) return {};
  return {.status = victim.status, .victim = snapshot(victim.frame)};
}

Claim FrameStore::remove_last_frame(bool may_move) {
  const FrameId id = frame_count_ - 1;
  Partition& partition = partition_of(id);
  os::Lock lock(partition.mutex);
  if (const Claim claim = may_move ? vacate(partition, id) : Claim();
      claim.status != AllocStatus::ok)
    return claim;
  const Victim victim = partition.replacement.take_last();
  if (victim.status != AllocStatus::ok) {
    // A page that was dropped while it was pinned has no file any more.
    return {.status = victim.status,
            .victim = frames_[id].word().has_any(mapped)
                          ? snapshot(id)
                          : FrameSnapshot{nullptr, 0, 0, &frames_[id]}};
  }
  relist(partition, id, evict(partition, victim), nullptr);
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
