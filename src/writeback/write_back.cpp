#include "writeback/write_back.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.hpp"
#include "base/errors.hpp"
#include "buffer/latch.hpp"
#include "file/open_file.hpp"
#include "os/event.hpp"
#include "os/futex.hpp"

namespace pageio::detail {
namespace {

using namespace state;

void sort_by_place(std::span<PageSighting> pages) {
  std::ranges::sort(pages, {},
                    [](const PageSighting& page) { return std::pair(page.file_id, page.block); });
}

}  // namespace

// One thread's use of the lanes. It has at most one, from `prepare` until `submit`.
class WriteBack::Turn {
 public:
  explicit Turn(WriteBack& owner) : owner_(owner) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { PAGEIO_CHECK(lane_ == nullptr); }

  // Call it before latching where that is possible, because it may wait.
  void prepare() {
    if (lane_ != nullptr) return;
    lane_ = &owner_.lanes_[owner_.next_lane_++ % owner_.lanes_.size()];
    lane_->mutex().lock();
    waited_ += lane_->settle();
  }

  // For the writes of earlier turns.
  [[nodiscard]] std::chrono::nanoseconds waited() const { return waited_; }

  // As WriteLane::add.
  bool add(const PageSighting& page) {
    prepare();
    const bool added = lane_->add(page);
    if (lane_->is_full()) submit();
    return added;
  }

  void submit() {
    if (lane_ == nullptr) return;
    lane_->submit();
    std::exchange(lane_, nullptr)->mutex().unlock();
  }

 private:
  WriteBack& owner_;
  WriteLane* lane_ = nullptr;
  std::chrono::nanoseconds waited_{};
};

WriteBack::WriteBack(FrameStore& store, Io& io, LogHook flush_log)
    : store_(store), io_(io), log_(std::move(flush_log)) {
  for (std::uint32_t index = 0; index < PageMemory::lane_count; ++index) {
    lanes_.emplace_back(store, io, log_, index);
  }
}

void WriteBack::keep_up(CacheCounters& of_caller) {
  if (!store_.writes_due()) return;
  if (has_background_writer_) {
    wake_background_writer();
    return;
  }
  Turn turn(*this);
  // Bounded, because other threads can keep setting victims aside.
  for (std::size_t batch = 0; batch < lanes_.size() && store_.writes_due(); ++batch) {
    write_victims(turn, nullptr);
  }
  of_caller.add_stall(CacheCounters::write_stalls, turn.waited());
}

bool WriteBack::clean(const PageSighting& victim, CacheCounters& of_caller) {
  Turn turn(*this);
  if (!has_any(victim.frame->word, writing) && !write_victims(turn, &victim)) return false;
  keep_up(of_caller);
  of_caller.add_stall(CacheCounters::write_stalls, turn.waited() + await(*victim.frame));
  return true;
}

// Only tries latches. True if it started the write of `needed`.
bool WriteBack::write_victims(Turn& turn, const PageSighting* needed) {
  std::array<PageSighting, max_request_pages + 1> room;
  turn.prepare();
  std::size_t count = store_.victims_to_write(std::span(room).first(store_.lane_pages()));
  const auto is_needed = [&](const PageSighting& page) {
    return needed != nullptr && page.frame == needed->frame;
  };
  if (needed != nullptr && std::ranges::none_of(std::span(room).first(count), is_needed)) {
    room[count++] = *needed;
  }
  const auto pages = std::span(room).first(count);
  sort_by_place(pages);

  bool started = false;
  for (const PageSighting& page : pages) {
    turn.prepare();
    FrameState word = page.frame->word;
    if ((word & (mapped | dirty | writing | exclusive)) == (mapped | dirty) &&
        page.frame->word.compare_exchange_strong(word, word + one_sharer) && turn.add(page)) {
      started |= is_needed(page);
    }
  }
  turn.submit();
  return started;
}

Result<void> WriteBack::write_all(std::vector<PageSighting> pages) {
  sort_by_place(pages);
  // A write that began before this call may have failed for a cause that has been mended since,
  // such as a full disk. So it is awaited first, and repeated below if it did fail.
  for (const PageSighting& page : pages) {
    if (const FrameState word = page.frame->word; page.is_in(word) && has_any(word, writing))
      await(*page.frame);
  }
  Turn turn(*this);
  for (const PageSighting& page : pages) start_write(page, turn);
  turn.submit();

  // Any write that ends from here on is ours or a later one.
  Result<void> outcome;
  for (const PageSighting& page : pages) {
    if (page.is_in(page.frame->word)) await(*page.frame);
    if (outcome) outcome = outcome_of_last_write(page);
  }
  return outcome;
}

// Returns when the page is gone or clean, or a write of its present bytes is under way.
void WriteBack::start_write(const PageSighting& page, Turn& turn) {
  Frame& frame = *page.frame;
  turn.prepare();
  FrameState word = frame.word;
  do {
    if (!page.is_in(word) || !has_any(word, dirty)) return;
    // Becoming a sharer while a writer has the latch puts us before all later writers.
  } while (!frame.word.compare_exchange_weak(word, word + one_sharer));

  // Keeping the latch through an earlier write is what makes this end, however busy the page is.
  if (has_any(word, exclusive | writing)) {
    turn.submit();
    wait_until_clear(frame, exclusive);
    while (has_all(frame.word, dirty | writing)) await(frame);
  }
  turn.add(page);
}

std::chrono::nanoseconds WriteBack::await(Frame& frame) {
  if (!has_any(wait_until_clear(frame, staged), reading | writing)) return {};
  return io_.await(frame.ticket);
}

Result<void> WriteBack::outcome_of_last_write(const PageSighting& page) {
  if (!page.frame->fault.load()) return {};
  Result<void> outcome;
  store_.while_present(page, [&] {
    const Fault fault = page.frame->fault;
    if (fault && has_any(page.frame->word, valid)) {
      outcome = static_cast<OpenFile&>(*page.file).error(fault.code(), "write", page.block);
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
      Turn turn(*this);
      write_victims(turn, nullptr);
    } else if (!settle_oldest_lane()) {
      os::futex_wait(called_, 0, os::Scope::process);
    }
  }
}

// Under `sync`, this is what carries the writes out.
bool WriteBack::settle_oldest_lane() {
  const std::uint32_t oldest = next_lane_;
  for (std::uint32_t i = 0; i < lanes_.size(); ++i) {
    WriteLane& lane = lanes_[(oldest + i) % lanes_.size()];
    const std::unique_lock lock(lane.mutex(), std::try_to_lock);
    if (!lock || !lane.has_writes()) continue;
    lane.settle();
    return true;
  }
  return false;
}

}  // namespace pageio::detail
