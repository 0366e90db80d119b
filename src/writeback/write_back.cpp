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

  // Call it before latching where that is possible, because it may wait.
  void prepare() NO_THREAD_SAFETY_ANALYSIS {
    if (buffer_ != nullptr) return;
    buffer_ = &owner_.buffers_[owner_.next_buffer_++ % owner_.buffers_.size()];
    buffer_->mutex.lock();
    waited_ += buffer_->wait_for_writes();
  }

  // For the writes of earlier turns.
  [[nodiscard]] std::chrono::nanoseconds waited() const { return waited_; }

  // As WriteBuffer::add.
  bool add(const FrameSnapshot& page) {
    prepare();
    buffer_->mutex.assert_held();
    const bool added = buffer_->add(page);
    if (buffer_->is_full()) submit();
    return added;
  }

  void submit() NO_THREAD_SAFETY_ANALYSIS {
    if (buffer_ == nullptr) return;
    buffer_->submit();
    std::exchange(buffer_, nullptr)->mutex.unlock();
  }

 private:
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
  const auto pages = std::span(room).first(count);
  sort_by_place(pages);

  bool started = false;
  for (const FrameSnapshot& page : pages) {
    lease.prepare();
    FrameState word = page.frame->word().load();
    if ((word & (mapped | dirty | writing | exclusive)) == (mapped | dirty) &&
        page.frame->word().try_share_for_write(word) && lease.add(page)) {
      started |= is_needed(page);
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
  WriteBufferLease lease(*this);
  for (const FrameSnapshot& page : pages) start_write(page, lease);
  lease.submit();

  // Any write that ends from here on is ours or a later one.
  Result<void> outcome;
  for (const FrameSnapshot& page : pages) {
    if (page.is_in(page.frame->word().load())) wait_for_io(*page.frame);
    if (outcome) outcome = outcome_of_last_write(page);
  }
  return outcome;
}

// Returns when the page is gone or clean, or a write of its present bytes is under way.
void WriteBack::start_write(const FrameSnapshot& page, WriteBufferLease& lease) {
  Frame& frame = *page.frame;
  lease.prepare();
  FrameState word = frame.word().load();
  do {
    if (!page.is_in(word) || !has_any(word, dirty)) return;
  } while (!frame.word().try_share_for_write(word));

  // We are a sharer now, but a writer may still have the latch, and an earlier write of the page
  // may be in flight. We stay a sharer while we wait for both. If we let go, a busy page could be
  // latched and written again each time, and the checkpoint would never end. The write buffer goes
  // back first, because the writer may need one to get a frame before it releases the latch.
  if (has_any(word, exclusive | writing)) {
    lease.submit();
    wait_until_clear(frame, exclusive);
    while (frame.word().has_all(dirty | writing)) wait_for_io(frame);
  }
  lease.add(page);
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
