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
#include <optional>
#include <span>
#include <vector>

#include "buffer/frame_store.hpp"
#include "io/io.hpp"
#include "os/lock.hpp"
#include "writeback/log_flusher.hpp"

namespace pageio::detail {

// Begins the page's write with a copy, and returns the newest LSN in that. Returns nothing if the
// page is gone, clean or being written. The caller has a shared latch on the frame, which this
// releases, and must then bring the copy to a write buffer without waiting for a latch.
std::optional<Lsn> copy_for_writing(FrameStore& store, const FrameSnapshot& page,
                                    std::span<std::byte> copy);

class WriteBuffer final : private IoClient {
 public:
  WriteBuffer(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index);

  // Waits for the last batch, which makes room for the next. Returns for how long.
  std::chrono::nanoseconds wait_for_writes() REQUIRES(mutex);

  [[nodiscard]] bool has_writes() const REQUIRES(mutex) { return !wait_refs_.empty(); }

  [[nodiscard]] bool is_full() const REQUIRES(mutex);

  // Where the next page's copy must be put.
  [[nodiscard]] std::span<std::byte> room() const REQUIRES(mutex);

  // Takes the copy that is there. Neighbours that are added in a row share a request.
  void add(const FrameSnapshot& page, Lsn newest_lsn) REQUIRES(mutex);

  // Flushes the log, and starts the writes.
  void submit() REQUIRES(mutex);

  os::Mutex mutex{os::LockRank::write_buffer};

 private:
  void finished(const Transfer& transfer) noexcept override;
  void end_write(const FrameSnapshot& page, IoError io_error) noexcept;
  void refuse(std::span<const FrameSnapshot> pages, IoError io_error);

  FrameStore& store_;
  Io& io_;
  LogFlusher& log_;
  const std::uint64_t memory_offset_;
  const std::uint32_t max_requests_;

  // It changes only under the mutex, and not while a write is in flight. So `finished` may read it.
  std::vector<FrameSnapshot> pages_;
  std::vector<std::uint32_t> run_starts_ GUARDED_BY(mutex);  // In `pages_`, one for each request.
  std::vector<IoWaitRef> wait_refs_ GUARDED_BY(mutex);
  Lsn newest_lsn_ GUARDED_BY(mutex) = 0;
};

}  // namespace pageio::detail
