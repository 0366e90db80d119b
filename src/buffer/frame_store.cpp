#include "buffer/frame_store.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace pageio::detail {
namespace {

using namespace state;

bool is_page_with(const Frame& frame, FrameState flags) {
  const FrameState word = frame.word.load();
  return has_any(word, mapped) && has_any(word, flags);
}

}  // namespace

FrameStore::FrameStore(std::unique_ptr<PageMemory> memory, std::size_t frames,
                       std::size_t page_bytes)
    : memory_(std::move(memory)),
      pages_(memory_->bytes().data()),
      page_shift_(std::countr_zero(page_bytes)),
      frames_(frames),
      lsns_(frames),
      table_(frames_.items()),
      replacement_(frames_.items(), write_buffer_pages(), PageMemory::write_buffer_count),
      file_links_(frames) {
  frames_.prefer_huge_pages();
}

void FrameStore::DeleteWhenUnpinned::operator()(FrameStore* store) const noexcept {
  for (Frame& frame : store->touched_frames()) {
    if (!frame.word.has_any(pins)) continue;
    ++store->orphans_;
    if (!frame.word.mark_orphan()) --store->orphans_;
  }
  store->orphan_released();
}

void FrameStore::orphan_released() noexcept {
  if (--orphans_ == 0 && !process_.in_forked_child()) delete this;
}

void release(Frame& frame, FrameStore& store, Hold hold) noexcept {
  if (hold == Hold::exclusive) frame.latch_owner.store(0, std::memory_order_relaxed);
  // Once the pin is gone the frame may be too, so sleepers are woken first.
  FrameState word = frame.word.load(std::memory_order_relaxed);
  for (;;) {
    if (hold != Hold::pin && has_any(word, sleepers)) [[unlikely]] {
      // In a forked child, the parked belong to threads that do not exist.
      if (store.in_forked_child()) return;
      store.waiters().unlatch(frame, std::exchange(hold, Hold::pin));
    } else if (frame.word.try_unpin(word, hold)) {
      break;
    }
  }
  if ((word & (orphan | pins)) == (orphan | one_pin)) [[unlikely]]
    store.orphan_released();
}

bool FrameStore::reserve_for_stream(const OpenFile& file, BlockNumber block) {
  Frame* frame = table_.find(file, block);
  if (frame == nullptr) return false;
  FrameState word = frame->word.load(std::memory_order_acquire);
  do {
    if ((word & (mapped | failed)) != mapped || !frame->holds(file, block)) return false;
  } while (!frame->word.try_reserve(word));
  return true;
}

void FrameStore::end_reservation(const OpenFile& file, BlockNumber block) {
  if (Frame* frame = table_.find(file, block)) frame->word.end_reservation();
}

FrameStore::Claim FrameStore::claim(OpenFile& file, std::span<const BlockNumber> blocks,
                                    FillMode mode, IoWaitRef wait_ref, std::span<Frame*> out) {
  memory_->prepare_up_to((std::uint64_t{untouched_from()} + blocks.size()) << page_shift_);
  const bool by_reading = mode == FillMode::read_now || mode == FillMode::read_ahead;
  Claim claim;
  const os::Lock lock(mutex_);
  if (file.closed) return claim;
  for (const BlockNumber block : blocks) {
    if (block >= file.block_count) break;
    if (mode != FillMode::overwrite && by_reading != (block < file.zeros_from)) break;
    if (const Frame* present = table_.find(file, block)) {
      if (!present->word.has_any(failed)) break;
      try_drop(id_of(*present), 0);  // Invariant 5: a failure is not cached.
    }

    Victim victim = replacement_.take();
    if (victim.status == AllocStatus::busy && mode != FillMode::read_ahead)
      victim = replacement_.take_any();
    claim.status = victim.status;
    if (victim.status == AllocStatus::dirty || victim.status == AllocStatus::unwritable) {
      claim.victim = snapshot(victim.frame);
    }
    if (victim.status != AllocStatus::ok) break;

    Frame& frame = frames_[victim.frame];
    if (has_any(victim.was, mapped)) {
      frame.file.load()->counters.add(CacheCounters::evictions);
      unmap(victim.frame, victim.was);
    }
    if (file.writable) lsns_[victim.frame].clear();
    frame.has_image = false;
    frame.file.store(&file, std::memory_order_relaxed);
    frame.block.store(block, std::memory_order_relaxed);
    frame.io_error.store({}, std::memory_order_relaxed);
    if (by_reading) frame.wait_ref.store(wait_ref, std::memory_order_relaxed);
    frame.word.map(mode, file.writable);
    table_.insert(victim.frame);
    frames_of(file).push_back(victim.frame);
    replacement_.admit(victim.frame, file.hash(block));
    out[claim.count++] = &frame;
  }
  return claim;
}

std::size_t FrameStore::victims_to_write(std::span<FrameSnapshot> out) {
  std::size_t count = 0;
  const os::Lock lock(mutex_);
  while (count < out.size()) {
    const FrameId id = replacement_.next_to_write();
    if (id == no_index) break;
    if (frames_[id].word.has_all(mapped | dirty)) out[count++] = snapshot(id);
  }
  return count;
}

Lsn FrameStore::oldest_lsn() const {
  Lsn oldest = no_lsn;
  for (const Frame& frame : touched_frames()) {
    if (is_page_with(frame, dirty | writing)) oldest = std::min(oldest, lsns_of(frame).oldest());
  }
  return oldest;
}

std::vector<FrameSnapshot> FrameStore::pages_with(FrameState flags, const OpenFile* file) {
  std::vector<FrameSnapshot> pages;
  const auto consider = [&](FrameId id) REQUIRES(mutex_) {
    if (is_page_with(frames_[id], flags)) pages.push_back(snapshot(id));
  };
  if (file != nullptr) {
    const os::Lock lock(mutex_);
    for (FrameId id = frames_of(*file).front(); id != no_index; id = frames_of(*file).next(id)) {
      consider(id);
    }
    return pages;
  }
  for (const Frame& frame : touched_frames()) {
    if (!is_page_with(frame, flags)) continue;
    const os::Lock lock(mutex_);  // For each page, so that misses can go on.
    consider(id_of(frame));
  }
  return pages;
}

bool FrameStore::has_pins() const {
  return std::ranges::any_of(touched_frames(),
                             [](const Frame& frame) { return frame.word.has_any(pins); });
}

Frame* FrameStore::drop(OpenFile& file, Drop what) {
  const bool only_clean = what == Drop::clean || what == Drop::clean_and_close;
  const FrameState obstacles = reading | writing | (only_clean ? pins | dirty : 0);
  Frame* left = nullptr;
  const os::Lock lock(mutex_);
  const BlockNumber first = what == Drop::past_the_end ? file.block_count.load() : 0;
  for (FrameId id = frames_of(file).front(); id != no_index;) {
    const FrameId next = frames_of(file).next(id);
    if (frames_[id].block >= first && !try_drop(id, obstacles)) left = &frames_[id];
    id = next;
  }
  if (what == Drop::all_and_close || (what == Drop::clean_and_close && left == nullptr)) {
    file.closed = true;
  }
  return left;
}

std::optional<BlockNumber> FrameStore::shorten(OpenFile& file, BlockNumber count) {
  const os::Lock lock(mutex_);
  for (FrameId id = frames_of(file).front(); id != no_index; id = frames_of(file).next(id)) {
    if (frames_[id].block >= count && frames_[id].word.has_any(pins)) return frames_[id].block;
  }
  file.block_count = count;
  return std::nullopt;
}

FrameSnapshot FrameStore::snapshot(FrameId id) const {
  Frame& frame = frames_[id];
  OpenFile* file = frame.file;
  return {.file = file, .file_id = file->id, .block = frame.block, .frame = &frame};
}

// A frame that somebody holds stays in its queue, to be reused when they have let go.
bool FrameStore::try_drop(FrameId id, FrameState obstacles) {
  Frame& frame = frames_[id];
  for (;;) {
    FrameState word = frame.word.load();
    PAGEIO_CHECK(has_any(word, mapped));
    if (has_any(word, obstacles)) return false;
    if (has_any(word, dirty)) frame.file.load()->unsynced.lower_to(lsns_[id].oldest());
    const bool is_held = has_any(word, held);
    if (is_held ? frame.word.try_unmap(word) : replacement_.try_take(id, word)) {
      if (!is_held) replacement_.free(id);
      unmap(id, word);
      return true;
    }
  }
}

void FrameStore::unmap(FrameId id, FrameState was) {
  OpenFile& file = *frames_[id].file;
  table_.erase(id);
  frames_of(file).erase(id);
  if (has_any(was, prefetched)) file.counters.add(CacheCounters::look_ahead_wasted);
}

}  // namespace pageio::detail
