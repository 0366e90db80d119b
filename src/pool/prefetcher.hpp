// Reads pages ahead for callers who have no stream.
//
// Invariant 7: look-ahead has a pool-wide budget. All prefetches of a pool together hold one grant,
// as one stream does, and their pages are reserved as a stream's are.
//
// Nobody says when a prefetched page is no longer wanted. So the pages are remembered in the order
// of their calls, and the oldest make way when the grant is full: they lose their reservations, and
// their reads are cancelled if those have not begun. All of them do so once callers have missed as
// many pages as the pool holds, since the last prefetch.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "os/lock.hpp"
#include "pool/page_loader.hpp"

namespace pageio::detail {

// Thread-safe. It never waits for I/O.
class Prefetcher {
 public:
  Prefetcher(FrameStore& store, Io& io, PageLoader& loader)
      : store_(store), io_(io), loader_(loader) {}

  // As File::prefetch. `blocks` is any range of block numbers.
  template <class Blocks>
  std::size_t prefetch(OpenFile& file, const Blocks& blocks) {
    std::vector<BlockNumber> missing;
    for (const BlockNumber block : blocks) {
      if (missing.size() >= loader_.budget().total()) break;
      const FrameState word = FrameStore::peek(file, block);
      if ((word & (state::mapped | state::failed)) != state::mapped && block < file.zeros_from) {
        missing.push_back(block);
      }
    }
    return missing.empty() ? 0 : read(file, missing);
  }

  // Only a sample of the misses is counted, because all threads share the count.
  void note_miss(const OpenFile& file, BlockNumber block) {
    if (samples_left_.load(std::memory_order_relaxed) <= 0) return;
    const bool is_sampled = file.index.hash(block) <= ~std::uint64_t{0} / misses_per_sample;
    if (is_sampled && --samples_left_ == 0) give_up_all();
  }

 private:
  static constexpr std::uint32_t misses_per_sample = 16;

  struct Page {
    // Whether the frame still holds this page, and keeps it for a caller who has yet to come.
    [[nodiscard]] bool is_reserved() const;

    Frame* frame = nullptr;  // Null if no read was started.
    std::uint64_t version = 0;
    IoWaitRef wait_ref{};
    bool is_being_started = false;  // Its call has yet to fill in the rest.
  };

  // Consecutive places in `pages_`, counted from the first that it ever had.
  struct Places {
    std::uint64_t first;
    std::size_t count;
  };

  std::size_t read(OpenFile& file, std::vector<BlockNumber>& missing);
  Places take_places(std::size_t wanted);
  void start_reads(OpenFile& file, std::span<const BlockNumber> blocks, std::vector<Page>& started);
  bool cancel_oldest_reads();
  bool give_up_oldest() REQUIRES(mutex_);
  void give_up_all();

  FrameStore& store_;
  Io& io_;
  PageLoader& loader_;
  os::Atomic<std::int32_t> samples_left_{0};

  os::Mutex mutex_{os::LockRank::prefetcher};
  std::deque<Page> pages_ GUARDED_BY(mutex_);
  std::uint64_t first_place_ GUARDED_BY(mutex_) = 0;
  LookAheadBudget::Grant grant_ GUARDED_BY(mutex_);
};

}  // namespace pageio::detail
