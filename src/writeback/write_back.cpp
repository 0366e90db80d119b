#include "writeback/write_back.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.hpp"
#include "base/errors.hpp"
#include "buffer/latch.hpp"
#include "file/open_file.hpp"
#include "os/futex.hpp"
#include "os/lock.hpp"
#include "os/spin.hpp"
#include "os/thread.hpp"

namespace pageio::detail {
namespace {

using namespace state;

void sort_by_place(std::span<FrameSnapshot> pages) {
  std::ranges::sort(pages, {},
                    [](const FrameSnapshot& page) { return std::pair(page.file_id, page.block); });
}

}  // namespace

// One thread's use of the write buffers. It has at most one, from `prepare` until `submit`. The
// analysis cannot follow a lock that is held from one call to another.
class WriteBack::WriteBufferLease {
 public:
  explicit WriteBufferLease(WriteBack& owner) : owner_(owner) {}
  WriteBufferLease(const WriteBufferLease&) = delete;
  WriteBufferLease& operator=(const WriteBufferLease&) = delete;
  ~WriteBufferLease() { PAGEIO_CHECK(buffer_ == nullptr); }

  // It may wait, even for the log, so the caller must have latched nothing.
  void prepare() NO_THREAD_SAFETY_ANALYSIS {
    if (buffer_ != nullptr) return;
    // One that is taken may be so for as long as a log flush takes.
    for (std::size_t tried = 1;; ++tried) {
      buffer_ = &owner_.buffers_[owner_.next_buffer_++ % owner_.buffers_.size()];
      if (buffer_->mutex.try_lock()) break;
      if (tried < owner_.buffers_.size()) continue;
      buffer_->mutex.lock();
      break;
    }
    waited_ += buffer_->wait_for_writes();
  }

  // For the writes of earlier turns.
  [[nodiscard]] std::chrono::nanoseconds waited() const { return waited_; }

  // Becomes a sharer of the page and copies it, unless the frame's word is no longer `seen`, which
  // has no `exclusive`. False if no copy was made. Call `prepare` before looking at the word.
  bool try_add(const FrameSnapshot& page, FrameState seen) {
    buffer_->mutex.assert_held();
    if (!page.frame->word().try_share_for_write(seen)) return false;
    const std::optional<Lsn> newest_lsn = copy_for_writing(owner_.store_, page, buffer_->room());
    if (newest_lsn) take_copy(page, *newest_lsn);
    return newest_lsn.has_value();
  }

  // For a copy that was made elsewhere.
  void add(const FrameSnapshot& page, std::span<const std::byte> copy, Lsn newest_lsn) {
    prepare();
    buffer_->mutex.assert_held();
    std::ranges::copy(copy, buffer_->room().begin());
    take_copy(page, newest_lsn);
  }

  void submit() NO_THREAD_SAFETY_ANALYSIS {
    if (buffer_ == nullptr) return;
    buffer_->submit();
    std::exchange(buffer_, nullptr)->mutex.unlock();
  }

 private:
  void take_copy(const FrameSnapshot& page, Lsn newest_lsn) {
    buffer_->mutex.assert_held();
    buffer_->add(page, newest_lsn);
    if (buffer_->is_full()) submit();
  }

  WriteBack& owner_;
  WriteBuffer* buffer_ = nullptr;
  std::chrono::nanoseconds waited_{};
};

WriteBack::WriteBack(FrameStore& store, Io& io, LogHook flush_log)
    : store_(store), io_(io), log_(std::move(flush_log)) {
  for (std::uint32_t index = 0; index < PageMemory::write_buffer_count; ++index) {
    buffers_.emplace_back(store, io, log_, index);
  }
}

void WriteBack::start_due_writes(CacheCounters& of_caller) {
  if (!store_.writes_due()) return;
  if (has_background_writer_) {
    wake_background_writer();
    return;
  }
  WriteBufferLease lease(*this);
  // Bounded, because other threads can keep setting victims aside.
  for (std::size_t batch = 0; batch < buffers_.size() && store_.writes_due(); ++batch) {
    write_victims(lease, nullptr);
  }
  of_caller.add_stall(CacheCounters::write_stalls, lease.waited());
}

bool WriteBack::clean(const FrameSnapshot& victim, CacheCounters& of_caller) {
  WriteBufferLease lease(*this);
  if (!victim.frame->word().has_any(writing) && !write_victims(lease, &victim)) return false;
  start_due_writes(of_caller);
  of_caller.add_stall(CacheCounters::write_stalls, lease.waited() + wait_for_io(*victim.frame));
  return true;
}

// Only tries latches. True if it started the write of `needed`.
bool WriteBack::write_victims(WriteBufferLease& lease, const FrameSnapshot* needed) {
  std::array<FrameSnapshot, max_request_pages + 1> room;
  lease.prepare();
  std::size_t count = store_.victims_to_write(std::span(room).first(store_.write_buffer_pages()),
                                              needed != nullptr ? needed->frame : nullptr);
  const auto is_needed = [&](const FrameSnapshot& page) {
    return needed != nullptr && page.frame == needed->frame;
  };
  if (needed != nullptr && std::ranges::none_of(std::span(room).first(count), is_needed)) {
    room[count++] = *needed;
  }
  return try_to_write(lease, std::span(room).first(count),
                      needed != nullptr ? needed->frame : nullptr);
}

void WriteBack::start_writes(std::span<FrameSnapshot> pages) {
  WriteBufferLease lease(*this);
  try_to_write(lease, pages, nullptr);
}

bool WriteBack::try_to_write(WriteBufferLease& lease, std::span<FrameSnapshot> pages,
                             const Frame* needed) {
  sort_by_place(pages);
  bool started = false;
  for (const FrameSnapshot& page : pages) {
    lease.prepare();
    const FrameState word = page.frame->word().load();
    if ((word & (mapped | dirty | writing | exclusive)) == (mapped | dirty) &&
        lease.try_add(page, word)) {
      started |= page.frame == needed;
    }
  }
  lease.submit();
  return started;
}

Result<void> WriteBack::write_all(std::vector<FrameSnapshot> pages) {
  sort_by_place(pages);
  // A write that began before this call may have failed for a cause that has been mended since,
  // such as a full disk. So it is awaited first, and repeated below if it did fail.
  for (const FrameSnapshot& page : pages) {
    if (const FrameState word = page.frame->word().load();
        page.is_in(word) && has_any(word, writing))
      wait_for_io(*page.frame);
  }
  std::vector<std::byte> spare_page(pages.empty() ? 0 : store_.page_bytes());
  WriteBufferLease lease(*this);
  for (const FrameSnapshot& page : pages) start_write(page, lease, spare_page);
  lease.submit();

  // Any write that ends from here on is ours or a later one.
  Result<void> outcome;
  for (const FrameSnapshot& page : pages) {
    if (page.is_in(page.frame->word().load())) wait_for_io(*page.frame);
    if (outcome) outcome = outcome_of_last_write(page);
  }
  return outcome;
}

// Returns when the page is gone or clean, or a write of it has begun since `write_all` awaited the
// earlier ones. Such a write has every change that was made before that call.
void WriteBack::start_write(const FrameSnapshot& page, WriteBufferLease& lease,
                            std::span<std::byte> spare_page) {
  Frame& frame = *page.frame;
  const auto needs_write = [&](FrameState word) {
    return page.is_in(word) && (word & (dirty | writing)) == dirty;
  };
  lease.prepare();
  // Most writers are gone in a moment, and then the batch need not end here.
  const auto is_done = [&] {
    const FrameState word = frame.word().load();
    return !needs_write(word) || (!has_any(word, exclusive) && lease.try_add(page, word));
  };
  if (os::spin_until(is_done)) return;

  // We become a sharer while the writer still has the latch, which puts us before all later ones.
  // Else a busy page could keep the checkpoint from ending. The write buffer goes back first,
  // because the writer may need one to get a frame. Giving a buffer back and getting one can both
  // wait for the log, and the page's users must not. So the page is copied aside in between.
  lease.submit();
  FrameState word = frame.word().load();
  do {
    if (!needs_write(word)) return;
  } while (!frame.word().try_share_for_write(word));
  wait_until_clear(frame, exclusive);
  if (const std::optional<Lsn> newest_lsn = copy_for_writing(store_, page, spare_page)) {
    lease.add(page, spare_page, *newest_lsn);
  }
}

std::chrono::nanoseconds WriteBack::wait_for_io(Frame& frame) {
  if (!has_any(wait_until_clear(frame, staged), reading | writing)) return {};
  return io_.wait_timed(frame.wait_ref);
}

Result<void> WriteBack::outcome_of_last_write(const FrameSnapshot& page) {
  if (!page.frame->io_error.load()) return {};
  Result<void> outcome;
  store_.while_present(page, [&] {
    const IoError io_error = page.frame->io_error;
    if (io_error && page.frame->word().has_any(valid)) {
      outcome = page.file->error(io_error.code(), "write", page.block);
    }
  });
  if (!outcome && outcome.error().code() == Errc::log_failed) return log_.last_failure();
  return outcome;
}

Result<void> WriteBack::start_background_writer() {
  auto thread = os::start_thread("pageio-write", [this] { write_in_background(); });
  if (!thread) return thread.error();
  background_writer_ = *std::move(thread);
  has_background_writer_ = true;
  return {};
}

void WriteBack::stop_background_writer() {
  if (!background_writer_.joinable()) return;
  ending_ = true;
  wake_background_writer();
  background_writer_.join();
}

void WriteBack::wake_background_writer() {
  if (called_ == 0 && called_.exchange(1) == 0) os::futex_wake_all(called_, os::Scope::process);
}

void WriteBack::write_in_background() {
  for (called_ = 0; !ending_; called_ = 0) {
    if (store_.writes_due()) {
      WriteBufferLease lease(*this);
      write_victims(lease, nullptr);
    } else if (!wait_for_oldest_buffer()) {
      os::futex_wait(called_, 0, os::Scope::process);
    }
  }
}

// Under `sync`, this is what carries the writes out.
bool WriteBack::wait_for_oldest_buffer() {
  const std::uint32_t oldest = next_buffer_;
  for (std::uint32_t i = 0; i < buffers_.size(); ++i) {
    WriteBuffer& buffer = buffers_[(oldest + i) % buffers_.size()];
    if (!buffer.mutex.try_lock()) continue;
    const os::Lock lock(buffer.mutex, std::adopt_lock);
    if (!buffer.has_writes()) continue;
    buffer.wait_for_writes();
    return true;
  }
  return false;
}

}  // namespace pageio::detail
