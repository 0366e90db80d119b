#include "writeback/write_buffer.hpp"

#include <algorithm>
#include <array>

#include "buffer/latch.hpp"
#include "file/open_file.hpp"
#include "io/batch.hpp"
#include "os/limits.hpp"

namespace pageio::detail {
namespace {

bool follows(const FrameSnapshot& page, const FrameSnapshot& previous) {
  return page.file_id == previous.file_id && page.block == previous.block + 1;
}

}  // namespace

std::optional<Lsn> copy_for_writing(FrameStore& store, const FrameSnapshot& page,
                                    std::span<std::byte> copy) {
  Frame& frame = *page.frame;
  std::optional<Lsn> newest_lsn;
  // The frame may have been reused before the caller latched it. From then on its tag is stable.
  if (page.is_in(frame.word().load()) && frame.word().begin_write()) {
    std::ranges::copy(store.bytes_of(frame), copy.begin());
    frame.has_image = false;  // No other sharer touches it, because we have set `writing`.
    PageLsns& lsns = store.lsns_of(frame);
    lsns.dirty.move_to(lsns.writing);
    newest_lsn = lsns.newest.load(std::memory_order_relaxed);
  }
  store.waiters().unlatch(frame, Hold::shared);
  return newest_lsn;
}

WriteBuffer::WriteBuffer(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index)
    : store_(store),
      io_(io),
      log_(log),
      memory_offset_(store.memory().write_buffer_offset(index)),
      // All write buffers together leave half of the slots to reads.
      max_requests_(std::max(io.slot_count() / (2 * PageMemory::write_buffer_count), 1U)) {
  pages_.reserve(store.write_buffer_pages());
  run_starts_.reserve(store.write_buffer_pages());
  writes_.reserve(store.write_buffer_pages());
}

void WriteBuffer::clear() {
  pages_.clear();
  run_starts_.clear();
  writes_.clear();
  newest_lsn_ = 0;
}

bool WriteBuffer::is_full() const {
  // With a double-write file each batch costs a sync, which matters more than the slots. But the
  // copies of scattered pages should leave room for their header, or they would take two requests.
  const std::size_t max_runs = pages_[0].file->copies() != nullptr
                                   ? std::min((2 * max_requests_) + 1, max_request_pages - 1)
                                   : max_requests_ + 1;
  return pages_.size() == store_.write_buffer_pages() || run_starts_.size() == max_runs;
}

std::span<std::byte> WriteBuffer::room() const {
  const std::size_t page_bytes = store_.page_bytes();
  return store_.memory().bytes().subspan(memory_offset_ + (pages_.size() * page_bytes), page_bytes);
}

void WriteBuffer::add(const FrameSnapshot& page, Lsn newest_lsn) {
  newest_lsn_ = std::max(newest_lsn_, newest_lsn);
  if (pages_.empty() || !follows(page, pages_.back())) {
    run_starts_.push_back(static_cast<std::uint32_t>(pages_.size()));
  }
  pages_.push_back(page);
}

void WriteBuffer::submit() {
  if (pages_.empty()) return;
  if (!log_.make_durable(newest_lsn_)) {
    refuse(pages_, Errc::log_failed);
  } else if (pages_[0].file->copies() == nullptr) {  // A pool protects all its files or none.
    start_writes();
  } else if (const IoError io_error = start_writes_with_copies()) {
    refuse(pages_, io_error);
  }
}

IoError WriteBuffer::start_writes_with_copies() {
  std::array<DoubleWrite::Page, max_request_pages> room;
  const auto pages = std::span(room).first(pages_.size());
  for (std::size_t i = 0; i < pages.size(); ++i) {
    pages[i] = {pages_[i].file->copies(), pages_[i].block,
                memory_offset_ + (i * store_.page_bytes())};
  }
  return pages_[0].file->double_write().protect(pages, [this] { start_writes(); });
}

void WriteBuffer::start_writes() {
  const std::uint64_t page_bytes = store_.page_bytes();
  const std::uint64_t size_limit = os::file_size_limit();
  Batch batch(io_);
  for (std::size_t run = 0; run < run_starts_.size(); ++run) {
    const std::size_t first = run_starts_[run];
    const std::size_t end = run + 1 < run_starts_.size() ? run_starts_[run + 1] : pages_.size();
    const auto pages = std::span(pages_).subspan(first, end - first);
    const BlockNumber end_block = pages.back().block + 1;
    OpenFile& file = *pages[0].file;  // A frame that is `writing` keeps its file open.
    if (end_block * page_bytes > size_limit) {
      refuse(pages, IoError(EFBIG));
      continue;
    }
    if (const IoError io_error = file.before_write(end_block)) {
      refuse(pages, io_error);
      continue;
    }
    if (!batch.begin(IoOperation::write, file.target(), pages[0].block * page_bytes, *this)) {
      refuse(pages, Errc::closed);
      continue;
    }
    writes_.push_back({batch.wait_ref(), file.id, pages[0].device});
    for (std::size_t i = first; i < end; ++i) {
      batch.add_page(memory_offset_ + (i * page_bytes));
      Frame& frame = *pages_[i].frame;
      frame.wait_ref.store(batch.wait_ref(), std::memory_order_relaxed);
      store_.waiters().wake(frame, frame.word().end_staging());
    }
    batch.commit();
  }
}

void WriteBuffer::refuse(std::span<const FrameSnapshot> pages, IoError io_error) {
  for (const FrameSnapshot& page : pages) {
    page.frame->io_error = io_error;
    store_.waiters().wake(*page.frame, page.frame->word().refuse_write());
  }
}

void WriteBuffer::finished(const Transfer& transfer) noexcept {
  transfer.for_each_outcome([&](std::uint64_t offset, IoError io_error) {
    end_write(pages_[(offset - memory_offset_) / store_.page_bytes()], io_error);
  });
}

void WriteBuffer::end_write(const FrameSnapshot& page, IoError io_error) noexcept {
  page.file->after_write(page.block, !io_error);
  if (!io_error) store_.lsns_of(*page.frame).writing.move_to(page.file->unsynced);
  page.frame->io_error.store(io_error, std::memory_order_release);
  store_.end_write(*page.frame, !io_error);
}

}  // namespace pageio::detail
