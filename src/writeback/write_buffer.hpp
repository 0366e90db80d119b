// A batch of copies of dirty pages, on their way to their files.
//
// Invariant 9: the bytes of a write do not change while it runs, and one block never has two writes
// in flight. A page changed during its write, or whose write failed, stays dirty.
//
// Nobody owns a write once it is submitted. Its outcome goes to its frames, and any thread that
// needs one of them can complete it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "buffer/frame_store.hpp"
#include "io/io.hpp"
#include "writeback/log_flusher.hpp"

namespace pageio::detail {

// Begins the page's write with a copy, and returns the newest LSN in that. Returns nothing if the
// page is gone, clean or being written. The caller has a shared latch on the frame, which this
// releases, and must then bring the copy to a write buffer without waiting for a latch.
std::optional<Lsn> copy_for_writing(FrameStore& store, const FrameSnapshot& page,
                                    std::span<std::byte> copy);

// One thread at a time has it, from WriteBufferSet.
class WriteBuffer final : private IoClient {
 public:
  struct Write {
    IoWaitRef wait_ref;
    std::uint64_t file_id;
    std::uint64_t device;
  };

  WriteBuffer(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index);

  // For the next batch. The writes of the last must have ended.
  void clear();

  [[nodiscard]] bool is_full() const;

  // Where the next page's copy must be put.
  [[nodiscard]] std::span<std::byte> room() const;

  // Takes the copy that is there. Neighbours that are added in a row share a request.
  void add(const FrameSnapshot& page, Lsn newest_lsn);

  // Ends the writes of pages that were copied and have no request. They are dirty again.
  void refuse(std::span<const FrameSnapshot> pages, IoError io_error);

  // Flushes the log, and starts the writes.
  void submit();
  [[nodiscard]] std::span<const Write> writes() const { return writes_; }

 private:
  void finished(const Transfer& transfer) noexcept override;
  IoError start_writes_with_copies();
  void start_writes();
  void end_write(const FrameSnapshot& page, IoError io_error) noexcept;

  FrameStore& store_;
  Io& io_;
  LogFlusher& log_;
  const std::uint64_t memory_offset_;
  const std::uint32_t max_requests_;

  // It does not change while a write is in flight, so `finished` may read it.
  std::vector<FrameSnapshot> pages_;
  std::vector<std::uint32_t> run_starts_;  // In `pages_`, one for each request.
  std::vector<Write> writes_;
  Lsn newest_lsn_ = 0;
};

}  // namespace pageio::detail
