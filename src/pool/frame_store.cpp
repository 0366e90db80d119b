#include "pool/frame_store.hpp"

#include <algorithm>
#include <array>

#include "base/check.hpp"

namespace pageio::detail {

using namespace state;

FrameStore::FrameStore(std::unique_ptr<PageMemory> memory, std::size_t frames,
                       std::size_t page_bytes)
    : memory_(std::move(memory)),
      pages_(memory_->bytes().data()),
      page_shift_(std::countr_zero(page_bytes)),
      frames_(frames),
      table_(frames_.items()),
      replacement_(frames_.items()),
      file_links_(frames) {
  frames_.prefer_huge_pages();
}

void FrameStore::DeleteWhenUnpinned::operator()(FrameStore* store) const noexcept {
  for (Frame& frame : store->touched_frames()) {
    if (!has_any(frame.word, pins)) continue;
    ++store->orphans_;
    if (!has_any(frame.word.fetch_or(orphan), pins)) --store->orphans_;
  }
  store->orphan_released();
}

void FrameStore::orphan_released() noexcept {
  if (--orphans_ == 0 && !process_.in_forked_child()) delete this;
}

bool FrameStore::expect(const CachedFile& file, BlockNumber block) {
  Frame* frame = table_.find(file, block);
  if (frame == nullptr) return false;
  FrameState word = frame->word.load(std::memory_order_acquire);
  do {
    if ((word & (mapped | failed)) != mapped || !frame->holds(file, block)) return false;
  } while (!has_any(word, expected) && !frame->word.compare_exchange_weak(word, word | expected));
  return true;
}

void FrameStore::stop_expecting(const CachedFile& file, BlockNumber block) {
  if (Frame* frame = table_.find(file, block)) frame->word &= ~expected;
}

FrameStore::Claim FrameStore::claim(CachedFile& file, std::span<const BlockNumber> blocks,
                                    Need need, Ticket ticket, std::span<Frame*> out) {
  memory_->prepare_up_to((std::uint64_t{replacement_.untouched_from()} + blocks.size())
                         << page_shift_);
  const FrameState initial =
      mapped | (file.writable ? writable : 0) | (need == Need::now ? one_pin : unused | expected);
  Claim claim;
  const std::scoped_lock lock(mutex_);
  if (file.closed) return claim;
  for (const BlockNumber block : blocks) {
    if (const Frame* present = table_.find(file, block)) {
      if (!has_any(present->word, failed)) break;
      try_drop(id_of(*present), 0);  // Invariant 5: a failure is not cached.
    }
    const bool zeros = block >= file.zeros_from;
    if (zeros && need == Need::later) break;

    Victim victim = replacement_.take();
    if (victim.shortage == Shortage::busy && need == Need::now) victim = replacement_.take_any();
    if (victim.shortage != Shortage::none) {
      claim.obstacle = victim;
      break;
    }
    if (victim.was_mapped) unmap(victim.frame);

    Frame& frame = frames_[victim.frame];
    if (zeros) std::ranges::fill(bytes_of(frame), std::byte{0});
    frame.file.store(&file, std::memory_order_relaxed);
    frame.block.store(block, std::memory_order_relaxed);
    frame.ticket.store(ticket, std::memory_order_relaxed);
    frame.word.store(initial | (zeros ? valid : reading), std::memory_order_release);
    table_.insert(victim.frame);
    file.frames.push_back(victim.frame);
    replacement_.admit(victim.frame, file.hash(block));
    out[claim.count++] = &frame;
  }
  return claim;
}

std::size_t FrameStore::next_dirty(FrameId first, std::span<PageSighting> out) {
  std::array<FrameId, 256> ids{first};
  const auto others = std::span(ids).first(std::min(ids.size(), out.size())).subspan(1);
  const std::scoped_lock lock(mutex_);
  // If somebody else has written it, the way is clear.
  if (!has_all(frames_[first].word, mapped | dirty)) return 0;
  const std::size_t count = 1 + replacement_.next_dirty(others);
  for (std::size_t i = 0; i < count; ++i) out[i] = sighting(ids[i]);
  return count;
}

void FrameStore::postpone(std::span<const PageSighting> pages) {
  const std::scoped_lock lock(mutex_);
  for (const PageSighting& page : pages) {
    if (has_any(page.frame->word, mapped)) replacement_.postpone(id_of(*page.frame));
  }
}

std::vector<PageSighting> FrameStore::pages_with(FrameState flags, const CachedFile* file) {
  std::vector<PageSighting> pages;
  const auto consider = [&](FrameId id) {
    const FrameState word = frames_[id].word;
    if (has_any(word, mapped) && has_any(word, flags)) pages.push_back(sighting(id));
  };
  if (file == nullptr) {
    for (const Frame& frame : touched_frames()) consider(id_of(frame));
  } else {
    const std::scoped_lock lock(mutex_);
    for (FrameId id = file->frames.front(); id != no_index; id = file->frames.next(id))
      consider(id);
  }
  return pages;
}

bool FrameStore::has_pins() const {
  return std::ranges::any_of(touched_frames(),
                             [](const Frame& frame) { return has_any(frame.word, pins); });
}

std::vector<PageSighting> FrameStore::drop(CachedFile& file, Drop what) {
  const FrameState obstacles = what == Drop::all_and_close ? reading | writing : held | dirty;
  std::vector<PageSighting> left;
  const std::scoped_lock lock(mutex_);
  for (FrameId id = file.frames.front(); id != no_index;) {
    const FrameId next = file.frames.next(id);
    if (!try_drop(id, obstacles)) left.push_back(sighting(id));
    id = next;
  }
  if (what == Drop::all_and_close || (what == Drop::clean_and_close && left.empty())) {
    file.closed = true;
  }
  return left;
}

PageSighting FrameStore::sighting(FrameId id) const {
  Frame& frame = frames_[id];
  return {.file = frame.file, .block = frame.block, .frame = &frame};
}

// A frame that somebody holds stays in its queue, to be reused when they have let go.
bool FrameStore::try_drop(FrameId id, FrameState obstacles) {
  for (;;) {
    FrameState word = frames_[id].word;
    PAGEIO_CHECK(has_any(word, mapped));
    if (has_any(word, obstacles)) return false;
    if (has_any(word, held)) {
      if (frames_[id].word.compare_exchange_strong(word, word & ~(mapped | expected))) break;
    } else if (replacement_.try_take(id, word)) {
      replacement_.free(id);
      break;
    }
  }
  unmap(id);
  return true;
}

void FrameStore::unmap(FrameId id) {
  table_.erase(id);
  frames_[id].file.load()->frames.erase(id);
}

}  // namespace pageio::detail
