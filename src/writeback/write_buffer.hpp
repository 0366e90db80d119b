// A batch of copies of dirty pages, on their way to their files.
//
// Invariant 9: the bytes of a write do not change while it runs, and one block never has two writes
// in flight. A page changed during its write, or whose write failed, stays dirty.
//
// Nobody owns a write once it is submitted. Its outcome goes to its frames, and any thread that
// needs one of them can complete it.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "buffer/frame_store.hpp"
#include "io/io.hpp"
#include "writeback/log_flusher.hpp"

namespace pageio::detail {

// Hold `mutex()` for every other call.
class WriteBuffer final : private IoClient {
 public:
  WriteBuffer(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index);

  std::mutex& mutex() { return mutex_; }

  // Waits for the last batch, which makes room for the next. Returns for how long.
  std::chrono::nanoseconds wait_for_writes();

  [[nodiscard]] bool has_writes() const { return !wait_refs_.empty(); }

  [[nodiscard]] bool is_full() const;

  // Copies the page. False if it is gone, clean or being written. The caller has a shared latch on
  // the frame, which this releases. Neighbours that are added in a row share a request.
  bool add(const FrameSnapshot& page);

  // Flushes the log, and starts the writes.
  void submit();

 private:
  void finished(const Transfer& transfer) noexcept override;
  void end_write(const FrameSnapshot& page, IoError io_error) noexcept;
  void refuse(std::span<const FrameSnapshot> pages, IoError io_error);

  FrameStore& store_;
  Io& io_;
  LogFlusher& log_;
  const std::uint64_t memory_offset_;
  const std::uint32_t max_requests_;

  std::mutex mutex_;
  std::vector<FrameSnapshot> pages_;
  std::vector<std::uint32_t> run_starts_;  // In `pages_`, one for each request.
  std::vector<IoWaitRef> wait_refs_;
  Lsn newest_lsn_ = 0;
};

}  // namespace pageio::detail
