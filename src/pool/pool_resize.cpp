// The members of Pool that change its size.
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

}  // namespace

Result<void> Pool::resize(std::size_t pool_bytes) {
  // In a forked child the mutex may be held by a thread that does not exist.
  if (auto open = check_open(resize_pool); !open) return open;
  const std::size_t page_bytes = store_->page_bytes();
  const std::size_t wanted = pool_bytes / page_bytes;
  if (wanted < min_pool_pages || wanted > store_->max_frames()) {
    return explained(Errc::invalid_argument, resize_pool, "cannot resize the pool to ", pool_bytes,
                     " bytes: use from ", min_pool_pages * page_bytes, " to ",
                     store_->max_frames() * page_bytes, ", which is PoolOptions::max_pool_bytes");
  }
  const auto frames = static_cast<std::uint32_t>(wanted);

  const os::Lock lock(resize_mutex_);
  if (auto open = check_open(resize_pool); !open) return open;
  const std::uint32_t old_frames = store_->frame_count();
  if (frames == old_frames) return {};
  if (frames > old_frames) return or_out_of_memory([&] { return grow_to(frames); });

  store_->shrink() = FrameStore::Shrink::under_way;
  bool has_shrunk = false;
  const ScopeExit end([&] {
    if (!has_shrunk) {
      // If the memory cannot be taken at once, it comes back as the frames are used.
      (void)or_out_of_memory([&] { return store_->memory().grow_to(old_frames * page_bytes); });
      store_->grow_to(old_frames);
    }
    store_->shrink() = FrameStore::Shrink::none;
  });
  Result<void> shrunk = or_out_of_memory([&] { return shrink_to(frames); });
  has_shrunk = shrunk.has_value();
  return shrunk;
}

Result<void> Pool::grow_to(std::uint32_t frames) {
  const std::size_t page_bytes = store_->page_bytes();
  if (auto fits = PageMemory::check_fits(frames, page_bytes, resize_pool); !fits) return fits;
  if (auto grown = store_->memory().grow_to(frames * page_bytes); !grown) {
    store_->memory().shrink_to(store_->frame_count() * page_bytes, io_.may_release_memory());
    return grown;
  }
  store_->grow_to(frames);
  return {};
}

// Goes down in slices. A slice's writes are started together, so that they merge and overlap.
Result<void> Pool::shrink_to(std::uint32_t frames) {
  std::array<FrameSnapshot, std::size_t{4} * max_request_pages> dirty;
  const std::uint32_t slice = 4 * store_->batch_pages();
  while (store_->frame_count() > frames) {
    if (auto open = check_open(resize_pool); !open) return open;
    const std::uint32_t first = std::max(frames + slice, store_->frame_count()) - slice;
    write_back_.start_writes(std::span(dirty).first(store_->dirty_pages_from(first, dirty)));
    while (store_->frame_count() > first) {
      if (auto removed = remove_last_frame(); !removed) return removed;
    }
    store_->memory().shrink_to(std::size_t{first} * store_->page_bytes(), io_.may_release_memory());
  }
  return {};
}

Result<void> Pool::remove_last_frame() {
  os::Clock::duration waited_for_pins{};  // The time that I/O takes does not count.
  for (bool is_first_try = true;; is_first_try = false) {
    if (store_->shrink() == FrameStore::Shrink::unwanted) {
      return explained(Errc::busy, resize_pool,
                       "cannot shrink the pool: callers have pinned all the frames that are left");
    }
    const FrameStore::Claim claim = store_->remove_last_frame();
    if (claim.status == AllocStatus::ok) return {};
    const FrameSnapshot& page = claim.victim;
    if (claim.status == AllocStatus::dirty) {
      if (is_first_try) {
        write_back_.wait_for_io(*page.frame);
      } else if (const std::optional<Result<void>> removed = write_and_remove(page)) {
        return *removed;
      }
    } else if (page.frame->word().has_any(state::reading)) {
      write_back_.wait_for_io(*page.frame);
    } else if (waited_for_pins >= max_wait_for_pins) {
      Result<void> busy =
          explained(Errc::busy, resize_pool, "cannot shrink the pool: a page stays pinned");
      store_->while_present(page, [&] {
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

// A hot page would be changed again during every write, so it is closed to new pins for this one.
// Nothing if the caller must try again.
std::optional<Result<void>> Pool::write_and_remove(FrameSnapshot page) {
  FrameWord word = page.frame->word();
  if (!word.try_begin_draining()) return std::nullopt;
  const ScopeExit end([&] { word.end_draining(); });
  write_back_.wait_for_io(*page.frame);  // An earlier write may lack the latest changes.
  write_back_.start_writes(std::span(&page, 1));
  write_back_.wait_for_io(*page.frame);
  const bool is_removed = store_->remove_last_frame().status == AllocStatus::ok;
  Result<void> outcome = is_removed ? Result<void>() : write_back_.outcome_of_last_write(page);
  return is_removed || !outcome ? std::optional(std::move(outcome)) : std::nullopt;
}

}  // namespace pageio::detail
