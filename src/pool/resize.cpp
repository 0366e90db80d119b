// Changes the size of a pool. One thread at a time does that, under Pool::resize_mutex.
#include <algorithm>
#include <array>
#include <chrono>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

constexpr const char* resize_pool = "resize the pool";

// A hot page may be pinned most of the time, so a shrink looks at it many times.
constexpr auto max_wait_for_pins = std::chrono::seconds(1);
constexpr auto pin_retry_interval = std::chrono::microseconds(100);

// A hot page would be changed again during every write, so it is closed to new pins for this one.
// Nothing if the caller must try again.
std::optional<Result<void>> write_and_remove(Pool& pool, FrameSnapshot page) {
  FrameWord word = page.frame->word();
  if (!word.try_begin_draining()) return std::nullopt;
  const ScopeExit end([&] { word.end_draining(); });
  pool.write_back().wait_for_io(*page.frame);  // An earlier write may lack the latest changes.
  pool.write_back().start_writes(std::span(&page, 1));
  pool.write_back().wait_for_io(*page.frame);
  const bool is_removed = pool.store().remove_last_frame().status == AllocStatus::ok;
  Result<void> outcome =
      is_removed ? Result<void>() : pool.write_back().outcome_of_last_write(page);
  return is_removed || !outcome ? std::optional(std::move(outcome)) : std::nullopt;
}

Result<void> remove_last_frame(Pool& pool) {
  os::Clock::duration waited_for_pins{};  // The time that I/O takes does not count.
  for (bool is_first_try = true;; is_first_try = false) {
    if (pool.store().shrink() == FrameStore::Shrink::unwanted) {
      return explained(Errc::busy, resize_pool,
                       "cannot shrink the pool: callers have pinned all the frames that are left");
    }
    const Claim claim = pool.store().remove_last_frame();
    if (claim.status == AllocStatus::ok) return {};
    const FrameSnapshot& page = claim.victim;
    if (claim.status == AllocStatus::dirty) {
      if (is_first_try) {
        pool.write_back().wait_for_io(*page.frame);
      } else if (const std::optional<Result<void>> removed = write_and_remove(pool, page)) {
        return *removed;
      }
    } else if (page.frame->word().has_any(state::reading)) {
      pool.write_back().wait_for_io(*page.frame);
    } else if (waited_for_pins >= max_wait_for_pins) {
      Result<void> busy =
          explained(Errc::busy, resize_pool, "cannot shrink the pool: a page stays pinned");
      pool.store().while_present(page, [&] {
        busy = page.file->error(Errc::busy, resize_pool, page.block,
                                "cannot shrink the pool: this page stays pinned");
      });
      return busy;
    } else {
      const os::Clock::time_point start = os::Clock::now();
      os::sleep_for(pin_retry_interval);
      waited_for_pins += os::Clock::now() - start;
    }
  }
}

// Goes down in slices. A slice's writes are started together, so that they merge and overlap.
Result<void> shrink_to(Pool& pool, std::uint32_t frames) {
  std::array<FrameSnapshot, std::size_t{4} * max_request_pages> dirty;
  const std::uint32_t slice = 4 * pool.store().batch_pages();
  while (pool.store().frame_count() > frames) {
    if (auto open = pool.check_open(resize_pool); !open) return open;
    const std::uint32_t first = std::max(frames + slice, pool.store().frame_count()) - slice;
    pool.write_back().start_writes(
        std::span(dirty).first(pool.store().dirty_pages_from(first, dirty)));
    while (pool.store().frame_count() > first) {
      if (auto removed = remove_last_frame(pool); !removed) return removed;
    }
    pool.store().memory().shrink_to(std::size_t{first} * pool.store().page_bytes(),
                                    pool.io().may_release_memory());
  }
  return {};
}

Result<void> grow_to(Pool& pool, std::uint32_t frames) {
  const std::size_t page_bytes = pool.store().page_bytes();
  if (auto fits = PageMemory::check_fits(frames, page_bytes, resize_pool); !fits) return fits;
  if (auto grown = pool.store().memory().grow_to(frames * page_bytes); !grown) {
    pool.store().memory().shrink_to(pool.store().frame_count() * page_bytes,
                                    pool.io().may_release_memory());
    return grown;
  }
  pool.store().grow_to(frames);
  return {};
}

}  // namespace

Result<void> resize(Pool& pool, std::size_t pool_bytes) {
  // In a forked child the mutex may be held by a thread that does not exist.
  if (auto open = pool.check_open(resize_pool); !open) return open;
  const std::size_t page_bytes = pool.store().page_bytes();
  const std::size_t wanted = pool_bytes / page_bytes;
  if (wanted < min_pool_pages || wanted > pool.store().max_frames()) {
    return explained(Errc::invalid_argument, resize_pool, "cannot resize the pool to ", pool_bytes,
                     " bytes: use from ", min_pool_pages * page_bytes, " to ",
                     pool.store().max_frames() * page_bytes,
                     ", which is PoolOptions::max_pool_bytes");
  }
  const auto frames = static_cast<std::uint32_t>(wanted);

  const os::Lock lock(pool.resize_mutex);
  if (auto open = pool.check_open(resize_pool); !open) return open;
  const std::uint32_t old_frames = pool.store().frame_count();
  if (frames == old_frames) return {};
  if (frames > old_frames) return or_out_of_memory([&] { return grow_to(pool, frames); });

  pool.store().shrink() = FrameStore::Shrink::under_way;
  bool has_shrunk = false;
  const ScopeExit end([&] {
    if (!has_shrunk) {
      // If the memory cannot be taken at once, it comes back as the frames are used.
      (void)or_out_of_memory(
          [&] { return pool.store().memory().grow_to(old_frames * page_bytes); });
      pool.store().grow_to(old_frames);
    }
    pool.store().shrink() = FrameStore::Shrink::none;
  });
  Result<void> shrunk = or_out_of_memory([&] { return shrink_to(pool, frames); });
  has_shrunk = shrunk.has_value();
  return shrunk;
}

}  // namespace pageio::detail
