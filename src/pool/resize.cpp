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

// A hot page may always be pinned by somebody, so a shrink closes it to new pins. But a holder may
// want another, or keep its own for long. So that lasts only for spells, which double in length.
constexpr auto max_wait_for_pins = std::chrono::seconds(1);
constexpr std::chrono::nanoseconds first_spell = std::chrono::microseconds(100);
constexpr std::chrono::nanoseconds longest_spell = std::chrono::milliseconds(50);

// A hot page needs a clean victim's frame. If a few batches of writes give none, it is evicted.
Claim try_to_remove_last_frame(Pool& pool) {
  constexpr int max_batches = 3;
  FrameStore& store = pool.store();
  const Frame* last = &store.frames()[store.frame_count() - 1];
  for (int batches = 0;; ++batches) {
    const Claim claim = store.remove_last_frame(/*may_move=*/batches < max_batches);
    if (claim.status != AllocStatus::dirty || claim.victim.frame == last) return claim;
    std::array<FrameSnapshot, max_request_pages + 1> victims{claim.victim};
    const std::size_t others = store.victims_to_write(
        std::span(victims).subspan(1, store.batch_pages()), claim.victim.frame, no_lsn);
    pool.write_back().start_writes(std::span(victims).first(1 + others));
    pool.write_back().wait_for_io(*claim.victim.frame);
  }
}

// Nothing if the caller must try again.
std::optional<Result<void>> drain_and_remove(Pool& pool, FrameSnapshot page,
                                             os::Clock::duration spell) {
  FrameWord word = page.frame->word();
  if (!word.begin_draining()) return std::nullopt;
  const ScopeExit end([&] { word.end_draining(); });
  for (const auto deadline = os::Clock::now() + spell; word.has_any(state::pins);
       os::sleep_for(first_spell)) {
    if (os::Clock::now() >= deadline) return std::nullopt;
  }
  pool.write_back().wait_for_io(*page.frame);  // An earlier write may lack the latest changes.
  if (page.file != nullptr && page.is_in(word.load()))
    pool.write_back().start_writes(std::span(&page, 1));
  pool.write_back().wait_for_io(*page.frame);
  const bool is_removed = try_to_remove_last_frame(pool).status == AllocStatus::ok;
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
    const Claim claim = try_to_remove_last_frame(pool);
    if (claim.status == AllocStatus::ok) return {};
    const FrameSnapshot& page = claim.victim;
    if ((is_first_try && claim.status == AllocStatus::dirty) ||
        page.frame->word().has_any(state::reading)) {
      pool.write_back().wait_for_io(*page.frame);
      continue;
    }
    if (waited_for_pins >= max_wait_for_pins) {
      Result<void> busy =
          explained(Errc::busy, resize_pool, "cannot shrink the pool: a page stays pinned");
      pool.store().while_present(page, [&] {
        busy = page.file->error(Errc::busy, resize_pool, page.block,
                                "cannot shrink the pool: this page stays pinned");
      });
      return busy;
    }
    const os::Clock::duration spell = std::clamp(waited_for_pins, first_spell, longest_spell);
    if (const std::optional<Result<void>> removed = drain_and_remove(pool, page, spell))
      return *removed;
    os::sleep_for(spell);
    waited_for_pins += 2 * spell;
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
