// An asynchronous pin, read or write.
//
//   hit? --no--> a starter starts the read --> a waiter pins the page --> latch? --yes--> delivered
//                                                                           ^  |
//                                                      a starter, once woken +--+ parked
//
// It holds a thread only while it is the oldest read, and none while it waits for the latch.
#include "async/operation.hpp"
#include "buffer/latch.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

class PageOperation final : public BasicOperation,
                            public Miss,
                            public Parked,
                            public std::enable_shared_from_this<PageOperation> {
 public:
  // With `frame`, the page is pinned already.
  PageOperation(const File& file, BlockNumber block, Hold hold, Frame* frame)
      : pool_(FileAccess::pool_of(file)),
        file_(FileAccess::of(file)),
        block_(block),
        hold_(hold),
        needs_pin_(frame == nullptr),
        frame_(frame) {}
  ~PageOperation() override { let_go(); }

  void start_read(Batch& batch) override {
    if (file_->closed || block_ >= file_->zeros_from ||
        FrameStore::reserve_for_stream(*file_, block_))
      return;
    const PageLoader::Started started =
        pool_->loader().read_ahead(batch, *file_, std::span(&block_, 1));
    pin_stats_.read_ahead = started.pages > 0;
    wait_ref_ = started.wait_ref;
  }

  void fail(const Error& error) override {
    let_go();
    deliver(error);
  }

 private:
  [[nodiscard]] FrameStore& store() const { return pool_->store(); }

  void begin() override {
    if (needs_pin_) {
      pool_->async().add_miss(shared_from_this());
    } else {
      latch_or_park();
    }
  }

  void run() override {
    const os::Lock lock(mutex_);
    if (given_up_) {
      if (needs_pin_ && pin_stats_.read_ahead) pool_->loader().abandon_read(wait_ref_);
      FrameStore::end_reservation(*file_, block_);
      return;
    }
    ++helpers_;
    const bool needs_pin = std::exchange(needs_pin_, false);
    {
      const os::Unlock unlocked(mutex_);
      advance(needs_pin);
    }
    if (--helpers_ == 0 && given_up_) pool_->async().end_abandoned_call();
  }

  void advance(bool needs_pin) try {
    if (!needs_pin || pin()) latch_or_park();
  } catch (const std::bad_alloc&) {  // There was no memory to park it.
    fail(Error(Errc::out_of_memory));
  }

  bool pin() {
    const Result<Frame*> frame =
        or_out_of_memory([&] { return pool_->loader().pin(*file_, block_, pin_stats_); });
    const bool missed = pin_stats_.read_ahead || pin_stats_.started_read;
    if (frame || missed) file_->counters.add(missed ? CacheCounters::misses : CacheCounters::hits);
    if (!frame) {
      deliver(frame.error());
      return false;
    }
    const os::Lock lock(mutex_);
    frame_ = *frame;
    return true;
  }

  void latch_or_park() {
    os::Lock lock(mutex_);
    if (given_up_) {
      lock.unlock();
      let_go();
      return;
    }
    if (!store().waiters().latch_or_park(*frame_, hold_, std::exchange(has_parked_, true),
                                         shared_from_this()))
      return;
    Frame& frame = *std::exchange(frame_, nullptr);
    lock.unlock();
    if (!deliver(store().reference(frame, block_))) release(frame, store(), hold_);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): whoever wakes it owns it, so shared_from_this works.
  void wake() noexcept override { pool_->async().starters.add(shared_from_this()); }

  void give_up() override { let_go(); }

  void let_go() {
    os::Lock lock(mutex_);
    if (!std::exchange(given_up_, true) && helpers_ > 0) pool_->async().begin_abandoned_call();
    Frame* frame = std::exchange(frame_, nullptr);
    const bool has_parked = has_parked_;
    lock.unlock();
    if (frame == nullptr) return;
    if (has_parked) store().waiters().withdraw(*frame, hold_);
    release(*frame, store(), Hold::pin);
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<OpenFile> file_;
  const BlockNumber block_;
  const Hold hold_;
  bool needs_pin_;
  PinStats pin_stats_;
  IoWaitRef wait_ref_{};  // Of its read, if it started one.

  os::Mutex mutex_{os::LockRank::page_operation};
  Frame* frame_ GUARDED_BY(mutex_);  // While it is pinned and not latched.
  bool has_parked_ GUARDED_BY(mutex_) = false;
  bool given_up_ GUARDED_BY(mutex_) = false;
  int helpers_ GUARDED_BY(mutex_) = 0;  // In `run`. A woken one can start before the last has left.
};

}  // namespace

void adopt_on_this_thread(WriteGuard& page) noexcept {
  const PageRef held = take_page(page);
  if (held.frame != nullptr) own_latch(*held.frame);
  page = WriteGuard(held);
}

Attempt attempt_page(const File& file, BlockNumber block, Hold hold) {
  const std::shared_ptr<OpenFile>& core = FileAccess::of(file);
  if (!core) return {Error(Errc::closed)};
  if (auto open = core->check_open("read", block); !open) return {open.error()};
  if (hold == Hold::exclusive && !core->writable) return {Error(Errc::read_only)};

  FrameStore& store = FileAccess::pool_of(file)->store();
  Frame* frame = store.try_pin(*core, block, state::valid);
  if (frame == nullptr)
    return {.operation = std::make_shared<PageOperation>(file, block, hold, nullptr)};
  core->counters.add(CacheCounters::hits);
  if (try_latch(*frame, hold)) return {store.reference(*frame, block)};
  Pin pin(store.reference(*frame, block));  // It lets go if there is no memory for the operation.
  Attempt attempt{.operation = std::make_shared<PageOperation>(file, block, hold, frame)};
  take_page(pin);
  return attempt;
}

}  // namespace pageio::detail
