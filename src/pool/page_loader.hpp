// Brings pages into frames, on demand or ahead of it.
//
// Invariant 7: a pool whose every frame callers have pinned gives an error, not a hang; frames that
// are merely busy never cause that error, and no failed write fails a read while a frame is clean.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "buffer/frame_allocator.hpp"
#include "file/open_file.hpp"
#include "io/batch.hpp"
#include "writeback/write_back.hpp"

namespace pageio::detail {

// What a pin had to do.
struct PinStats {
  bool read_ahead = false;  // Set by a stream that started this page's read, and wants its failure.
  bool started_read = false;
  bool has_tried_again = false;  // After the failure of somebody else's read.
  std::chrono::nanoseconds waited{};
};

// Thread-safe.
class PageLoader final : private IoClient {
 public:
  PageLoader(FrameStore& store, Io& io, WriteBack& write_back)
      : store_(store), io_(io), write_back_(write_back) {}

  // The most pages that one stream or one prefetch may read ahead.
  [[nodiscard]] std::uint32_t look_ahead_limit() const { return store_.frame_count() / 4; }

  // As File::pin.
  Result<Frame*> pin(OpenFile& file, BlockNumber block, PinStats& pin_stats);

  // These are the parts of `pin`, for a caller who must not block. Only `make_room` does.

  // Fails with: out_of_range, pool_exhausted.
  Result<void> check_can_claim(const OpenFile& file, BlockNumber block,
                               const char* operation) const;
  // Gives an absent block a frame, which is reserved and not pinned, and submits its read.
  Claim start_read(OpenFile& file, BlockNumber block, Search search, PinStats& pin_stats);
  // Waits for what kept a claim from getting a frame.
  Result<void> make_room(OpenFile& file, BlockNumber block, const Claim& claim);
  // For a pinned frame whose read has failed. It takes the pin, and succeeds if the page is to be
  // read again.
  Result<void> judge_failure(const OpenFile& file, Frame& frame, PinStats& pin_stats);

  struct Overwritten {
    Frame* frame;
    PageChange::Undo undo;
  };

  // Pins the page and latches it exclusively, without reading it. `begin_overwrite` must follow.
  Result<Overwritten> latch_to_overwrite(OpenFile& file, BlockNumber block);

  // Opens a request in `batch`, for as many of `blocks` as get frames from the first on. The caller
  // must commit it, unless that is none. They ascend, and span at most max_request_pages; what lies
  // between them is read and dropped. It writes no victim, and so blocks only for a slot.
  Claim begin_read(Batch& batch, OpenFile& file, std::span<const BlockNumber> blocks, FillMode mode,
                   std::span<Frame*> frames, Search search = Search::usual);

  // The same for a stream. It also writes victims, if the batch may block.
  Claim begin_read_ahead(Batch& batch, OpenFile& file, std::span<const BlockNumber> blocks,
                         std::span<Frame*> frames);

  os::Atomic<std::uint32_t> streams_looking_ahead{0};  // They share frames and slots.

 private:
  void finished(const Transfer& transfer) noexcept override;
  // What `pin_absent` gives if the block or the pool has changed meanwhile.
  static constexpr Frame* look_again = nullptr;

  Result<Frame*> pin_absent(OpenFile& file, BlockNumber block, PinStats& pin_stats);
  Claim begin_load(Batch& batch, OpenFile& file, BlockNumber block, Frame*& frame, Search search);
  Result<void> wait_for_overwrite(const OpenFile& file, Frame& frame, const char* operation);

  [[nodiscard]] Error read_error(const OpenFile& file, const Frame& frame) const;

  FrameStore& store_;
  Io& io_;
  WriteBack& write_back_;
  FrameAllocator allocator_{store_, io_};
};

}  // namespace pageio::detail
