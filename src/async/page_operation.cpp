// An asynchronous pin, read or write.
//
//   hit? --no--> in its turn, a starter --> a waiter pins the page --> latch? --yes--> delivered
//                starts the read               ^  |                      |               ^
//                                              +--+ parked, while        +--> queued ----+
//                                                   others have the frames
//
// It holds a thread only while it is the oldest read, and none while it is parked or queued.
#include "async/operation.hpp"
#include "buffer/latch.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

class PageOperation final : public BasicOperation,
                            public Miss,
                            public LatchWaiter,
                            public std::enable_shared_from_this<PageOperation> {
 public:
  // With `frame`, the page is pinned already, under `transit`.
  PageOperation(const File& file, BlockNumber block, Hold hold, Frame* frame = nullptr,
                Transit&& transit = {})
      : LatchWaiter(hold, /*insists=*/true),
        pool_(FileAccess::pool_of(file)),
        file_(FileAccess::of(file)),
        block_(block),
        needs_pin_(frame == nullptr),
        transit_(std::move(transit)),
        frame_(frame) {}
  ~PageOperation() override { let_go(); }

  void take_turn() noexcept override { transit_ = Transit(pool_, /*has_turn=*/true); }

  void start_read(Batch& batch) override {
    if (is_over() || file_->closed || block_ >= file_->zeros_from ||
        store().reserve_for_stream(*file_, block_))
      return;
    Frame* frame = nullptr;
    SequentialRun alone;
    const PageLoader::Started started = pool_->loader().read_ahead(
        batch, *file_, std::span(&block_, 1), std::span(&frame, 1), alone);
    pin_stats_.read_ahead = started.pages > 0;
    wait_ref_ = started.wait_ref;
  }

  void fail(const Error& error) override {
    const Transit transit = take_transit();
    let_go();
    deliver(error);
  }

 private:
  [[nodiscard]] FrameStore& store() const { return pool_->store(); }
  [[nodiscard]] AsyncRuntime& runtime() const { return pool_->async(); }
  Transit take_transit() { return transit_ ? std::move(transit_) : Transit(pool_); }

  void begin() override {
    if (needs_pin_) {
      runtime().turns.add_miss(shared_from_this());
    } else {
      latch_and_deliver(take_transit());
    }
  }

  void run() override {
    Transit transit = take_transit();
    const os::Lock lock(mutex_);
    if (given_up_) {
      if (needs_pin_ && pin_stats_.read_ahead) pool_->loader().abandon_read(wait_ref_);
      FrameStore::end_reservation(*file_, block_);
      return;
    }
    ++helpers_;
    {
      const os::Unlock unlocked(mutex_);
      if (!needs_pin_ || pin(transit)) latch_and_deliver(std::move(transit));
    }
    if (--helpers_ == 0 && given_up_) runtime().end_abandoned_call();
  }

  bool pin(Transit& transit) {
    const Result<Frame*> frame =
        or_out_of_memory([&] { return pool_->loader().pin(*file_, block_, pin_stats_); });
    if (!frame && frame.error().code() == Errc::pool_exhausted &&
        runtime().turns.others_held_frames(transit)) {
      runtime().turns.park(std::move(transit), shared_from_this());
      return false;
    }
    const bool missed = pin_stats_.read_ahead || pin_stats_.started_read;
    if (frame || missed) file_->counters.add(missed ? Counters::misses : Counters::hits);
    if (!frame) {
      deliver(frame.error());
      return false;
    }
    needs_pin_ = false;
    const os::Lock lock(mutex_);
    frame_ = *frame;
    return true;
  }

  // In the latch's queue it has no Transit. The frame is the holder's then, who may be a caller.
  void latch_and_deliver(Transit transit) {
    os::Lock lock(mutex_);
    if (given_up_) {
      lock.unlock();
      let_go();
      return;
    }
    // An overwrite of an absent page is awaited in the queue too, even for a pin.
    const bool needs_queue = hold() != Hold::pin || !frame_->word().has_any(state::valid);
    if (needs_queue && !std::exchange(has_asked_for_latch_, true)) {
      while_queued_ = shared_from_this();
      if (!store().waiters().latch_or_queue(*frame_, *this)) return;
      while_queued_.reset();
    }
    Frame& frame = *std::exchange(frame_, nullptr);
    const bool is_valid = frame.word().has_any(state::valid);
    if (!is_valid) has_asked_for_latch_ = false;
    lock.unlock();
    if (!is_valid) {  // The overwrite was given up, so the page must be read.
      release(frame, store(), hold());
      needs_pin_ = true;
      pin_stats_ = {.waits_by_itself = true};
      runtime().turns.add_miss(shared_from_this());
    } else if (!deliver(store().reference(frame, block_), std::move(transit))) {
      release(frame, store(), hold());
    }
  }

  // Whoever released the latch may hold locks, so a helper makes the delivery.
  void wake() noexcept override {
    transit_ = Transit(pool_);
    runtime().deliveries.add(std::move(while_queued_));
  }

  void give_up() override {
    const Transit until_the_pin_has_gone(pool_);
    let_go();
  }

  void let_go() {
    os::Lock lock(mutex_);
    if (!std::exchange(given_up_, true) && helpers_ > 0) runtime().begin_abandoned_call();
    Frame* frame = std::exchange(frame_, nullptr);
    bool has_latch = has_asked_for_latch_;
    lock.unlock();
    if (frame == nullptr) return;
    if (has_latch && store().waiters().withdraw(*frame, *this)) {
      has_latch = false;
      while_queued_.reset();
    }
    release(*frame, store(), has_latch ? hold() : Hold::pin);
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<OpenFile> file_;
  const BlockNumber block_;

  // These belong to whoever takes the operation's next step.
  bool needs_pin_;
  PinStats pin_stats_{.waits_by_itself = true};
  IoWaitRef wait_ref_{};  // Of its read, if it started one.
  Transit transit_;
  std::shared_ptr<Task> while_queued_;  // Itself. Whoever takes it out of the queue takes this too.

  os::Mutex mutex_{os::LockRank::page_operation};
  Frame* frame_ GUARDED_BY(mutex_);  // From its pin until its delivery.
  bool has_asked_for_latch_ GUARDED_BY(mutex_) = false;
  bool given_up_ GUARDED_BY(mutex_) = false;
  int helpers_ GUARDED_BY(mutex_) = 0;  // In `run`. A woken one can start before the last has left.
};

}  // namespace

bool adopt_on_this_thread(WriteGuard& page) noexcept {
  const PageRef held = take_page(page);
  if (held.frame == nullptr) return true;
  own_latch(*held.frame);
  page = WriteGuard(held);
  if (!begin_change(*held.store, *held.frame)) page.release();
  return static_cast<bool>(page);
}

Attempt attempt_page(const File& file, BlockNumber block, Hold hold) {
  const std::shared_ptr<OpenFile>& core = FileAccess::of(file);
  if (!core) return {Error(Errc::closed)};
  if (auto open = core->check_open("read", block); !open) return {open.error()};
  if (hold == Hold::exclusive && !core->writable) return {Error(Errc::read_only)};

  const auto miss = [&] {
    return Attempt{.operation = std::make_shared<PageOperation>(file, block, hold)};
  };
  // The end of a Transit would make a parked operation try again in vain.
  if (!state::has_any(FrameStore::peek(*core, block), state::valid)) return miss();
  if (!FileAccess::pool_of(file)->async().turns.has_room_for_a_hit()) return miss();

  Transit transit(FileAccess::pool_of(file));
  FrameStore& store = FileAccess::pool_of(file)->store();
  Frame* frame = store.try_pin(*core, block, state::valid);
  if (frame == nullptr) return miss();
  core->counters.add(Counters::hits);
  if (try_latch(*frame, hold)) {
    return {.outcome = store.reference(*frame, block), .transit = std::move(transit)};
  }
  Pin pin(store.reference(*frame, block));  // It lets go if there is no memory for the operation.
  auto operation = std::make_shared<PageOperation>(file, block, hold, frame, std::move(transit));
  take_page(pin);
  return {.operation = std::move(operation)};
}

}  // namespace pageio::detail
