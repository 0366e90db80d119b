#include "sim/structure_check.hpp"

#include <map>

#include "support/labels.hpp"

namespace pageio::detail {

StructureCheck::StructureCheck(const BufferPool& pool) : pool_(PoolAccess::of(pool)) {
  sim::set_invariant_check([this] {
    check_words();
    if (!store_.mutex_.is_free()) return;
    check_pages();
    check_queues();
  });
}

StructureCheck::~StructureCheck() { sim::set_invariant_check(nullptr); }

void StructureCheck::check_words() const {
  using namespace state;
  for (const Frame& frame : store_.touched_frames()) {
    const FrameState word = frame.word.load();
    const auto implies = [&](FrameState any, FrameState then_any, const char* rule) {
      test::require(!has_any(word, any) || has_any(word, then_any), rule);
    };
    test::require(std::popcount(word & (reading | valid | failed)) <= 1, "a frame has two states");
    implies(mapped | held, reading | valid | failed, "a frame is in use and has no state");
    implies(dirty | writing, valid, "a page is dirty and not valid");
    implies(dirty | writing, writable, "a page of a read-only file is dirty");
    implies(staged, writing, "a page is staged and not being written");
    implies(exclusive, pins, "a page is latched exclusively and not pinned");
    implies(reading | writing, mapped, "invariant 4: a page was dropped during its I/O");
    if (has_any(word, reading | writing) && !has_any(word, staged)) {
      test::require(!pool_->io().is_finished(frame.wait_ref),
                    "invariant 2: a frame waits for a request that has finished");
    }
  }
}

void StructureCheck::check_pages() const {
  std::map<const OpenFile*, std::uint32_t> pages_of;
  for (const Frame& frame : store_.touched_frames()) {
    if (!frame.word.has_any(state::mapped)) continue;
    test::require(store_.table_.find(*frame.file, frame.block) == &frame,
                  "invariant 1: a block is in two frames, or missing from the page table");
    ++pages_of[frame.file];
  }
  for (const auto& [file, count] : pages_of) {
    test::require(file->frames.size() == count, "a file's list of frames has the wrong length");
    for (FrameId id = file->frames.front(); id != no_index; id = file->frames.next(id)) {
      test::require(store_.frames_[id].file == file, "a file's list has another's frame");
    }
  }
}

void StructureCheck::check_queues() const {
  const auto& queues = store_.replacement_.queues_;
  std::size_t count = 0;
  for (std::size_t queue = 0; queue < queues.size(); ++queue) {
    for (FrameId id = queues[queue].front(); id != no_index; id = queues[queue].next(id), ++count) {
      const Frame& frame = store_.frames_[id];
      test::require(frame.queue == queue, "a frame is in another queue than it says");
      test::require(queue != Replacement::empty || frame.word.load() == 0,
                    "a free frame is in use");
    }
  }
  test::require(count == store_.touched_frames().size(), "a frame is in no queue");
}

}  // namespace pageio::detail
