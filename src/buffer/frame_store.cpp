#include "buffer/frame_store.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace pageio::detail {

using namespace state;

FrameStore::FrameStore(std::unique_ptr<PageMemory> memory, std::uint32_t frames,
                       std::uint32_t max_frames, std::size_t page_bytes, bool has_log_hook)
    : memory_(std::move(memory)),
      pages_(memory_->bytes().data()),
      page_shift_(std::countr_zero(page_bytes)),
      frames_(max_frames),
      changes_(max_frames),
      stored_versions_(max_frames * PageVersion::words_for(page_bytes)),
      queue_links_(max_frames),
      all_links_(max_frames),
      dirty_links_(max_frames),
      table_(frames_.items()),
      partitioning_(frames, max_frames),
      file_lists_(std::size_t{partitioning_.size_of(0, max_frames)} * partition_count()),
      file_buckets_(std::size_t{std::bit_ceil(partitioning_.size_of(0, max_frames) / 4)} *
                    partition_count()),
      frame_count_(frames),
      log_(has_log_hook),
      ghosts_(max_frames) {
  if (memory_->has_huge_pages()) move_tables_to_huge_pages();
  const Replacement::Context context{.frames = frames_.items(),
                                     .links = queue_links_.items(),
                                     .ghosts = ghosts_,
                                     .clock = clock_,
                                     .frame_count = frame_count_,
                                     .write_shares = write_shares_,
                                     .partitioning = partitioning_,
                                     .page_bytes = this->page_bytes()};
  for (std::uint32_t number = 0; number < partition_count(); ++number) {
    const auto part_of = [&](const auto& array) {
      const std::size_t size = array.size() / partition_count();
      return array.items().subspan(number * size, size);
    };
    const FileLists::Memory lists{part_of(file_lists_), part_of(file_buckets_), all_links_.items(),
                                  dirty_links_.items()};
    partitions_.push_back(
        std::make_unique<Partition>(context, lists, number, partitioning_.size_of(number, frames)));
    with_room_.set(number, partitioning_.size_of(number, frames) > 0);
  }
  size_write_batches();
}

PageIndex FrameStore::index() {
  PageIndex index{.pages = pages_,
                  .page_bytes = page_bytes(),
                  .page_shift = static_cast<std::uint16_t>(page_shift_),
                  .store = this,
                  .process = process_.number()};
  table_.describe_in(index);
  return index;
}

std::span<Frame> FrameStore::touched_frames() {
  FrameId end = 0;
  for (const auto& each : partitions_) {
    Partition& partition = *each;
    const os::Lock lock(partition.mutex);
    if (const std::uint32_t touched = partition.replacement.touched(); touched > 0) {
      end = std::max(end, partitioning_.nth_frame_of(partition.number, touched - 1) + 1);
    }
  }
  return frames_.items().first(end);
}

void FrameStore::move_tables_to_huge_pages() const {
  frames_.move_to_huge_pages();
  table_.move_to_huge_pages();
}

void FrameStore::prepare_ahead_of(const Frame& frame) {
  const std::uint64_t offset = offset_of(frame) + PageMemory::lead_at(offset_of(frame));
  const std::uint64_t id =
      std::min<std::uint64_t>((offset + os::huge_page_bytes()) >> page_shift_, frame_count_ - 1);
  // The descriptors have huge pages too, which their first touch would have to clear.
  constexpr std::size_t per_page = std::size_t{65536} / sizeof(Frame);
  (void)os::populate(std::as_writable_bytes(frames().subspan(id / per_page * per_page, 1)));
  memory_->prepare_up_to(offset);
}

bool FrameStore::has_pins() {
  return std::ranges::any_of(touched_frames(),
                             [](const Frame& frame) { return frame.word().has_any(pins); });
}

void FrameStore::DeleteWhenUnpinned::operator()(FrameStore* store) const noexcept {
  for (Frame& frame : store->touched_frames()) {
    if (!frame.word().has_any(pins)) continue;
    ++store->orphans_;
    if (!frame.word().mark_orphan()) --store->orphans_;
  }
  store->orphan_released();
}

void FrameStore::orphan_released() noexcept {
  if (--orphans_ == 0 && !process_.in_forked_child()) delete this;
}

void release(Frame& frame, FrameStore& store, Hold hold) noexcept {
  if (hold == Hold::exclusive) end_guard(store, frame, Ending::undo_if_unwinding);
  // Once the pin is gone the frame may be too, so waiters are woken first.
  FrameState word = frame.word().load(std::memory_order_relaxed);
  for (;;) {
    if (hold != Hold::pin && has_any(word, sleepers | queued)) [[unlikely]] {
      // In a forked child, they belong to threads that do not exist.
      if (store.in_forked_child()) return;
      store.waiters().unlatch(frame, std::exchange(hold, Hold::pin));
    } else if (frame.word().try_unpin(word, hold)) {
      break;
    }
  }
  if ((word & (orphan | pins)) == (orphan | one_pin)) [[unlikely]]
    store.orphan_released();
}

bool FrameStore::reserve(const OpenFile& file, BlockNumber block, Reservation kind) const {
  Frame* frame = PageTable::find(file, block);
  if (frame == nullptr) return false;
  FrameState word = frame->word().load(std::memory_order_acquire);
  do {
    if ((word & (mapped | failed)) != mapped || !frame->holds(file, block)) return false;
  } while (!frame->word().try_reserve(word));
  clock_.stamp(*frame, kind);
  // If the frame has been reused meanwhile, nobody would end that reservation.
  if (!frame->holds(file, block)) frame->word().end_reservation();
  return true;
}

// The frame is checked again after the load. If it was reused in between, that request has
// finished.
std::optional<IoWaitRef> FrameStore::read_under_way(const OpenFile& file, BlockNumber block) const {
  const Frame* frame = PageTable::find(file, block);
  const auto is_being_read = [&] {
    return frame->word().has_any(reading) && frame->holds(file, block);
  };
  if (frame == nullptr || !is_being_read()) return std::nullopt;
  const IoWaitRef read = frame->wait_ref;
  return reserve(file, block, Reservation::of_operation) && is_being_read() ? std::optional(read)
                                                                            : std::nullopt;
}

void FrameStore::end_reservation(const OpenFile& file, BlockNumber block) {
  if (Frame* frame = PageTable::find(file, block)) frame->word().end_reservation();
}

std::size_t FrameStore::victims_to_write(std::span<FrameSnapshot> out, const Frame* needed,
                                         Lsn up_to) {
  std::uint32_t number =
      needed != nullptr ? partitioning_.partition_of(id_of(*needed)) : next_to_write_.load();
  std::uint64_t left =
      with_writes_due_.members() | (needed != nullptr ? std::uint64_t{1} << number : 0);
  std::size_t count = 0;
  for (; left != 0 && count < out.size(); left &= ~(std::uint64_t{1} << number)) {
    number = PartitionSet::first_from(number, left);
    Partition& partition = *partitions_[number];
    const os::Lock lock(partition.mutex);
    for (FrameId id = partition.replacement.first_to_write();
         id != no_index && count < out.size();) {
      const bool is_dirty = frames_[id].word().has_all(mapped | dirty);
      const bool is_taken =
          !is_dirty || changes_[id].lsns.newest.load(std::memory_order_relaxed) <= up_to;
      if (is_dirty && is_taken) out[count++] = snapshot(id);
      id = partition.replacement.next_to_write(id, is_taken);
    }
    publish(partition);
  }
  next_to_write_ = number;
  return count;
}

// A frame is in its file's list of dirty pages exactly when `must_be_written` holds.
bool FrameStore::mark_provisionally_dirty(Frame& frame) noexcept {
  Partition& partition = partition_of(id_of(frame));
  const os::Lock lock(partition.mutex);
  const FrameState was = frame.word().mark_provisional();
  PAGEIO_CHECK(has_all(was, exclusive | writable));
  if ((was & (mapped | dirty | writing)) != mapped) return has_any(was, mapped);
  OpenFile& file = *frame.file;
  partition.files.find(file.id)->dirty.push_front(id_of(frame));
  file.with_dirty.set(partition.number, true);
  file.note_change();
  return true;
}

void FrameStore::mark_clean_again(Frame& frame, bool has_unmarked_change) noexcept {
  Partition& partition = partition_of(id_of(frame));
  const os::Lock lock(partition.mutex);
  const FrameState was = frame.word().mark_clean_again();
  PAGEIO_CHECK(has_all(was, exclusive | dirty));
  if (!has_any(was, mapped)) return;
  if (has_unmarked_change) frame.file.load()->counters.add(Counters::unmarked_changes);
  if (!must_be_written(frame.word().load())) unlist_dirty(partition, *frame.file, id_of(frame));
}

void FrameStore::mark_dead(Frame& frame) noexcept {
  if (in_forked_child()) return;
  frame.is_dead = true;
  Partition& partition = partition_of(id_of(frame));
  const os::Lock lock(partition.mutex);
  partition.replacement.set_aside(id_of(frame));
  publish(partition);
}

void FrameStore::note_lost_change(const Frame& frame) noexcept {
  const os::Lock lock(partition_of(id_of(frame)).mutex);
  if (frame.word().has_any(mapped)) frame.file.load()->lost.lower_to(lsns_of(frame).oldest());
}

void FrameStore::end_write(Frame& frame, bool succeeded) noexcept {
  Partition& partition = partition_of(id_of(frame));
  os::Lock lock(partition.mutex);
  const Wake wake = frame.word().end_write(succeeded);
  // If it is clean now, it stays so while we have the mutex. If it is dirty, another write may
  // begin, but cannot end.
  if (!must_be_written(frame.word().load())) unlist_dirty(partition, *frame.file, id_of(frame));
  lock.unlock();
  waiters_.wake(frame, wake);
}

FrameSnapshot FrameStore::snapshot(FrameId id) const {
  Frame& frame = frames_[id];
  OpenFile* file = frame.file;
  return {.file = file,
          .file_id = file->id,
          .block = frame.block,
          .frame = &frame,
          .device = file->identity().first,
          .is_copied = file->pipeline() != nullptr};
}

bool FrameStore::map(Partition& partition, const Victim& victim, OpenFile& file, BlockNumber block,
                     FillMode mode, IoWaitRef wait_ref) {
  Frame& frame = frames_[victim.frame];
  const OpenFile* old_file = evict(partition, victim);

  const bool by_reading = is_by_reading(mode);
  {
    // `zeros_from` is read under the bucket's lock, once the block is known to be absent. Any
    // earlier, and another thread could make the page, write it and have it evicted in between. Its
    // contents would then be replaced by zeros.
    PageTable::Bucket bucket(table_, file, block);
    if (bucket.find() != nullptr || block >= file.block_count ||
        (mode != FillMode::overwrite && by_reading != (block < file.zeros_from))) {
      partition.replacement.free(victim.frame);
      relist(partition, victim.frame, old_file, nullptr);
      return false;
    }
    frame.has_image = frame.is_dead = false;
    frame.needs_sums = file.pipeline() != nullptr;
    frame.file.store(&file, std::memory_order_relaxed);
    frame.block.store(block, std::memory_order_relaxed);
    frame.io_error.store({}, std::memory_order_relaxed);
    if (by_reading) frame.wait_ref.store(wait_ref, std::memory_order_relaxed);
    if (is_ahead(mode))
      clock_.stamp(frame,
                   mode == FillMode::prefetch ? Reservation::of_prefetch : Reservation::of_stream);
    frame.raise_version();
    frame.word().map(mode, file.writable);
    order_page_bytes(std::memory_order_release);
    bucket.insert(victim.frame);
  }
  relist(partition, victim.frame, old_file, &file);
  partition.replacement.admit(victim.frame, file.index.hash(block));
  return true;
}

// A frame that somebody holds stays in its queue, to be reused when they have let go.
bool FrameStore::try_drop(Partition& partition, FrameId id, FrameState obstacles) {
  Frame& frame = frames_[id];
  for (;;) {
    const FrameState word = frame.word().load();
    PAGEIO_CHECK(has_any(word, mapped));
    if (has_any(word, obstacles)) return false;
    if (has_any(word, dirty)) {
      frame.file.load()->note_dropped_page(changes_[id].lsns.oldest(),
                                           cause_of_loss(*this, frame, word));
    }
    const bool is_held = has_any(word, held);
    if (is_held ? frame.word().try_unmap(word) : partition.replacement.try_take(id, word)) {
      if (!is_held) partition.replacement.free(id);
      unmap(partition, id, word);
      relist(partition, id, frame.file, nullptr);
      publish(partition);
      return true;
    }
  }
}

void FrameStore::unmap(Partition& partition, FrameId id, FrameState was) {
  const OpenFile& file = *frames_[id].file;
  PageTable::Bucket(table_, file, frames_[id].block).erase(id);
  if (must_be_written(was)) unlist_dirty(partition, file, id);
  if (has_any(was, prefetched)) file.counters.add(Counters::look_ahead_wasted);
}

// Takes the page of a victim, if it has one, out of the page table. Returns its file.
const OpenFile* FrameStore::evict(Partition& partition, const Victim& victim) {
  if (!has_any(victim.was, mapped)) return nullptr;
  const OpenFile* file = frames_[victim.frame].file;
  file->counters.add(Counters::evictions);
  unmap(partition, victim.frame, victim.was);
  return file;
}

// A frame that stays with its file keeps its place, which spares a miss several cache lines.
void FrameStore::relist(Partition& partition, FrameId id, const OpenFile* from,
                        const OpenFile* to) {
  if (from == to) return;
  if (from != nullptr) partition.files.remove(from->id, id);
  if (to != nullptr) partition.files.add(to->id, id);
}

void FrameStore::unlist_dirty(Partition& partition, const OpenFile& file, FrameId id) {
  IndexList& list = partition.files.find(file.id)->dirty;
  list.erase(id);
  file.with_dirty.set(partition.number, !list.empty());
}

void FrameStore::publish(Partition& partition) {
  with_room_.set(partition.number, partition.replacement.has_room());
  with_writes_due_.set(partition.number, partition.replacement.writes_due());
}

}  // namespace pageio::detail
