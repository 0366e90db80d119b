#include "sim/structure_check.hpp"

#include <algorithm>
#include <map>

#include "support/labels.hpp"

namespace pageio::detail {

StructureCheck::StructureCheck(const BufferPool& pool) : pool_(PoolAccess::of(pool)) {
  sim::set_invariant_check([this] {
    check_words();
    const auto is_free = [](const auto& partition) { return partition->mutex.is_free(); };
    if (!std::ranges::all_of(store_.partitions_, is_free)) return;
    check_pages();
    check_queues();
  });
}

StructureCheck::~StructureCheck() { sim::set_invariant_check(nullptr); }

void StructureCheck::check_words() const {
  using namespace state;
  for (const Frame& frame : store_.frames_.items()) {
    const FrameState word = frame.word().load();
    const auto implies = [&](FrameState any, FrameState then_any, const char* rule) {
      test::require(!has_any(word, any) || has_any(word, then_any), rule);
    };
    test::require(std::popcount(word & (reading | valid | failed)) <= 1, "a frame has two states");
    // A page that was absent has only its latch while it is being overwritten.
    implies(mapped | held, reading | valid | failed | exclusive,
            "a frame is in use and has no state");
    implies(dirty, valid | exclusive, "a page is dirty and not valid");
    implies(writing, valid, "a page is being written and not valid");
    implies(provisional, exclusive, "a page is provisionally dirty and not latched");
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
  struct Counts {
    std::uint32_t all = 0;
    std::uint32_t dirty = 0;
  };
  std::map<std::pair<const OpenFile*, std::uint32_t>, Counts> pages_of;
  for (const Frame& frame : store_.frames_.items()) {
    const FrameState word = frame.word().load();
    if (!state::has_any(word, state::mapped)) continue;
    test::require(PageTable::find(*frame.file, frame.block) == &frame,
                  "invariant 1: a block is in two frames, or missing from the page table");
    Counts& counts = pages_of[{frame.file, store_.partitioning_.partition_of(store_.id_of(frame))}];
    ++counts.all;
    counts.dirty += must_be_written(word) ? 1U : 0U;
  }
  for (const auto& [place, counts] : pages_of) {
    const auto [file, partition] = place;
    const FileLists::Lists& lists = *store_.partitions_[partition]->files.find(file->id);
    test::require(lists.all.size() == counts.all, "a file's list of frames has the wrong length");
    test::require(lists.dirty.size() == counts.dirty, "a list of dirty pages has the wrong length");
    test::require(((file->with_dirty.members() >> partition) % 2 == 1) == (counts.dirty > 0),
                  "a file is wrong about which partitions have dirty pages");
    for (FrameId id = lists.all.front(); id != no_index; id = lists.all.next(id)) {
      test::require(store_.frames_[id].file == file, "a file's list has another's frame");
    }
    for (FrameId id = lists.dirty.front(); id != no_index; id = lists.dirty.next(id)) {
      test::require(must_be_written(store_.frames_[id].word().load()), "a clean page is listed");
    }
  }
}

void StructureCheck::check_queues() const {
  for (const auto& partition : store_.partitions_) {
    const Replacement& replacement = partition->replacement;
    const auto& queues = replacement.queues_;
    std::size_t count = 0;
    for (std::size_t queue = 0; queue < queues.size(); ++queue) {
      for (FrameId id = queues[queue].front(); id != no_index; id = queues[queue].next(id)) {
        const Frame& frame = store_.frames_[id];
        ++count;
        test::require(&store_.partition_of(id) == partition.get(),
                      "a frame has left its partition");
        test::require(frame.queue == queue, "a frame is in another queue than it says");
        test::require(queue != Replacement::empty || frame.word().load() == 0,
                      "a free frame is in use");
      }
    }
    test::require(count == replacement.touched(), "a frame is in no queue");
    test::require(
        ((store_.with_room_.members() >> partition->number) % 2 == 1) == replacement.has_room(),
        "the store is wrong about which partitions have room");
  }
}

}  // namespace pageio::detail
