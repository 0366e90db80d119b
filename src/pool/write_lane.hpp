// Copies of dirty pages on their way to their files.
//
// Invariant 9: the bytes of a write do not change while it runs, and one block never has two writes
// in flight. A page changed during its write, or whose write failed, stays dirty.
#pragma once

#include <cstdint>
#include <vector>

#include "io/io.hpp"
#include "pool/frame_store.hpp"

namespace pageio::detail {

// For one thread at a time.
class WriteLane final : private IoClient {
 public:
  WriteLane(FrameStore& store, Io& io, PageMemory::Area area);

  [[nodiscard]] bool is_full() const { return pages_.size() == faults_.size(); }

  // Copies the page. False if it is gone, clean or being written. The caller has a shared latch on
  // the frame, which this releases. Neighbours that are added in a row share a request.
  bool add(const PageSighting& page);

  // Writes the copies and waits for that. Reports the first failure.
  Result<void> flush();

 private:
  void finished(const Transfer& transfer) noexcept override;
  void submit();

  FrameStore& store_;
  Io& io_;
  std::uint64_t area_offset_;
  std::vector<PageSighting> pages_;
  std::vector<Fault> faults_;
  std::vector<Ticket> tickets_;
};

}  // namespace pageio::detail
