// Copies of dirty pages that one thread stages, and then writes behind one flush of the log.
//
// A thread that holds a latch may need staging memory to get a frame. So whoever has any waits only
// for I/O and for the log, and never for a latch or for more of it.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "writeback/log_flusher.hpp"
#include "writeback/staging.hpp"

namespace pageio::detail {

struct PageCopy {
  Lsn newest_lsn;
  bool is_dead;  // It has no bytes, and only waits for the log.
};

// Begins the page's write with a copy, and returns the newest LSN in that. Returns nothing if the
// page is gone, clean or being written. The caller has a shared latch on the frame, which this
// releases, and must then add the copy to a batch without waiting for a latch.
std::optional<PageCopy> copy_for_writing(FrameStore& store, const FrameSnapshot& page,
                                         std::span<std::byte> copy);

// For one thread. Add pages in the order of their places, so that neighbours share a request.
class WriteBatch {
 public:
  // Without `may_ask_log`, a page that needs the log hook is refused.
  WriteBatch(FrameStore& store, Io& io, Staging& staging, LogFlusher& log, Staging::Bulk bulk,
             bool may_ask_log)
      : store_(store),
        io_(io),
        staging_(staging),
        log_(log),
        bulk_(bulk),
        may_ask_log_(may_ask_log && log.has_hook()) {}
  WriteBatch(const WriteBatch&) = delete;
  WriteBatch& operator=(const WriteBatch&) = delete;
  ~WriteBatch();

  // Gets room for the page. False if there is none just now.
  bool try_prepare(const FrameSnapshot& page);
  // The same, but it waits, even for the log. So the caller must have latched nothing.
  void prepare(const FrameSnapshot& page);

  // Becomes a sharer of the page and copies it, unless the frame's word is no longer `seen`, which
  // has no `exclusive`. False if no copy was made. Call `prepare` before looking at the word.
  bool try_add(const FrameSnapshot& page, FrameState seen);
  // For a copy that was made elsewhere.
  void add(const FrameSnapshot& page, std::span<const std::byte> bytes, PageCopy copy);

  // Flushes the log, and starts the writes. The batch is then empty. With Then::wait, the caller
  // must wait for each of them, since it may be left to do them.
  void submit(Batch::Then then = Batch::Then::carry_on);

  [[nodiscard]] std::chrono::nanoseconds waited() const { return waited_; }  // For room.

 private:
  using Places = std::span<const Staging::Place>;

  [[nodiscard]] Places places() const { return std::span(places_).first(count_); }
  [[nodiscard]] Staging::Place room() const;
  [[nodiscard]] bool continues_run(const FrameSnapshot& page) const;
  [[nodiscard]] std::uint32_t share_of(const FrameSnapshot& page) const;
  void take_copy(const FrameSnapshot& page, PageCopy copy);

  FrameStore& store_;
  Io& io_;
  Staging& staging_;
  LogFlusher& log_;
  const Staging::Bulk bulk_;
  const bool may_ask_log_;
  std::optional<Staging::Place> room_;  // For the next copy.
  std::array<Staging::Place, max_request_pages> places_;
  std::uint32_t count_ = 0;
  std::uint32_t runs_ = 0;
  std::uint32_t last_run_pages_ = 0;
  Lsn newest_lsn_ = 0;
  std::chrono::nanoseconds waited_{};
};

}  // namespace pageio::detail
