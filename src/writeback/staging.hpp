// The memory that holds the copies of dirty pages until their writes have ended.
//
// Invariant 9: the bytes of a write do not change while it runs, and one block never has two writes
// in flight. A page changed during its write, or whose write failed, stays dirty.
//
// Nobody owns a write once it is submitted. Whichever thread completes it passes the outcome to its
// frames and frees its places, so one slow write holds no more than its own pages.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "buffer/frame_store.hpp"
#include "io/batch.hpp"
#include "writeback/staging_line.hpp"

namespace pageio::detail {

// Thread-safe. A place belongs to the thread that took it, until that submits or refuses its page.
class Staging final : private IoClient {
 public:
  using Place = std::uint32_t;

  // Which writes are bulk work, and so keep to their device's depth.
  enum class Bulk : std::uint8_t { none, long_runs, all };

  Staging(FrameStore& store, Io& io);

  // Writes leave half of the request slots to reads. A page that is copied counts for less: it has
  // no request for most of the time, and the more there are, the more of them share a sync.
  [[nodiscard]] WriteShares::Weights weights(bool is_copied) const {
    if (is_copied) return {.page = 1, .request = (request_pages_ + 1) / 2};
    const std::uint32_t page = place_count() / usual_places_;
    return {.page = page, .request = page * request_pages_};
  }

  [[nodiscard]] std::uint32_t place_count() const { return store_.staging_pages(); }
  std::optional<Place> try_take();
  void give_back(Place place);  // One that was not filled.

  [[nodiscard]] std::uint64_t offset_of(Place place) const {
    return store_.memory().staging_offset() + (std::uint64_t{place} * store_.page_bytes());
  }
  [[nodiscard]] std::span<std::byte> bytes_of(Place place) const {
    return store_.memory().bytes().subspan(offset_of(place), store_.page_bytes());
  }
  [[nodiscard]] const FrameSnapshot& page_in(Place place) const { return staged_[place].page; }

  // Says that the page's copy is there, and what it counts for.
  void fill(Place place, const FrameSnapshot& page, std::uint32_t share, Bulk bulk, bool is_dead);

  // Starts the writes of pages whose log is durable, or passes them to their files' pipelines.
  // Those of dead pages end at once.
  void write(std::span<Place> all, Batch::Then then);
  // For a pipeline: double_write::Context::start_writes.
  std::optional<IoWaitRef> start_copied(std::span<const double_write::PageWrite> writes,
                                        IoError refusal);

  // Ends the writes of pages that have no request. They are dirty again.
  void refuse(std::span<const Place> places, IoError io_error);

  StagingLine line;

 private:
  struct Staged {
    FrameSnapshot page;
    std::uint32_t share;
    Bulk bulk;
    bool is_dead;
    bool is_awaited = false;  // The thread that waits for it does its system call.
  };

  [[nodiscard]] double_write::PageWrite page_write(Place place) const;
  std::optional<IoWaitRef> start_writes(std::span<const Place> places);
  std::optional<IoWaitRef> start_write(Batch& batch, std::span<const Place> run, bool as_bulk);
  std::span<const Place> take_run(std::span<const Place>& rest, std::size_t most) const;
  bool skip_if_dead(Place place);
  bool is_bulk(std::span<const Place> run);
  void finished(const Transfer& transfer) noexcept override;
  void free(Place place) { free_[place / usual_places_].give_back(place % usual_places_); }
  FrameSnapshot empty(Place place);

  FrameStore& store_;
  Io& io_;
  const std::uint32_t usual_places_;
  const std::uint32_t request_pages_;
  std::array<FreeSet, 2> free_;     // The usual places, and the others, which are seldom touched.
  os::ZeroedArray<Staged> staged_;  // By place.
  os::ZeroedArray<std::uint32_t> versions_;  // Likewise.
};

}  // namespace pageio::detail
