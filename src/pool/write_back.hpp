// Decides which dirty pages to write, and gets at them without deadlock.
//
// Eviction and checkpoints have a lane each. A checkpoint waits for latches, and a thread that
// holds one may need to evict; eviction only tries latches.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "pool/write_lane.hpp"

namespace pageio::detail {

// Thread-safe.
class WriteBack {
 public:
  WriteBack(FrameStore& store, Io& io)
      : store_(store),
        evictions_(store, io, PageMemory::Area::evictions),
        checkpoints_(store, io, PageMemory::Area::checkpoints) {}

  // Writes a dirty victim, and others that will soon be in the way.
  Result<void> clean(FrameId victim);

  // Returns once every change made to these pages before the call has been written, by whomever.
  // After a failure it goes on with the others.
  Result<void> write_all(std::vector<PageSighting> pages);

 private:
  void write_page(const PageSighting& page, std::unique_lock<std::mutex>& lane,
                  Result<void>& outcome);

  FrameStore& store_;
  std::mutex eviction_mutex_;
  WriteLane evictions_;
  std::mutex checkpoint_mutex_;
  WriteLane checkpoints_;
};

}  // namespace pageio::detail
