// Finds frames for pages that are absent.
#pragma once

#include <array>

#include "buffer/frame_store.hpp"

namespace pageio::detail {

// How far a claim looks. The last frames are those that are reserved, and hot ones.
enum class Search : std::uint8_t { usual, to_the_last_frame };

// Thread-safe.
class FrameAllocator {
 public:
  FrameAllocator(FrameStore& store, Io& io);

  // Gives frames to the blocks, from the first on, and pins them unless they are read ahead. For
  // the modes that read, they are marked as being read by `wait_ref`. For the others they are
  // latched exclusively, and the caller must fill them.
  Claim claim(OpenFile& file, std::span<const BlockNumber> blocks, FillMode mode,
              IoWaitRef wait_ref, std::span<Frame*> out, Search search);

  // Has this thread's next claim begin in the next partition.
  void move_on() {
    cursors_[os::thread_shard()].position.fetch_add(Partitioning::chunk_frames,
                                                    std::memory_order_relaxed);
  }

 private:
  using Partition = FrameStore::Partition;

  // Counts the frames that some threads have claimed, as if they had been numbered in that order.
  // So each thread goes round the partitions, a chunk at a time, and they all age alike.
  struct alignas(os::cache_line_bytes) ClaimCursor {
    os::Atomic<FrameId> position{0};
  };

  struct Request {
    OpenFile& file;
    std::span<const BlockNumber> blocks;
    FillMode mode;
    IoWaitRef wait_ref;
    std::span<Frame*> out;
  };

  void prepare_ahead_of(const Frame& frame);
  bool end_stale_read(Claim& claim);
  bool drop_if_failed(const OpenFile& file, BlockNumber block);
  Partition& lock_a_partition(std::uint32_t first) NO_THREAD_SAFETY_ANALYSIS;
  bool claim_chunk(const Request& request, Claim& claim);
  static bool may_claim(const Request& request, Claim& claim);
  bool give(Partition& partition, const Victim& victim, const Request& request, Claim& claim)
      REQUIRES(partition.mutex);
  void claim_as_last_resort(const Request& request, Claim& claim);
  bool try_claim_frame(FrameId id, const Request& request, Claim& claim);
  void choose_unwritable(Claim& claim) REQUIRES(last_resort_mutex_);

  FrameStore& store_;
  Io& io_;
  os::Atomic<bool> is_preparing_{false};
  std::array<ClaimCursor, os::shard_count> cursors_;
  os::Mutex last_resort_mutex_{os::LockRank::last_resort};
  std::uint32_t next_unwritable_ GUARDED_BY(last_resort_mutex_) = 0;  // Counts partitions.
};

}  // namespace pageio::detail
