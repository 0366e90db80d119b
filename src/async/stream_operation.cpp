// An asynchronous step of a stream. A page that is ready is taken at once. Otherwise a helper makes
// the blocking call, and may still be in it when the wait is cancelled and the owner goes on.

#include "async/operation.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"
#include "stream/stream.hpp"

namespace pageio::detail {
namespace {

using Next = std::optional<Result<Pin>>;

// Lets an owner be sure that its callback is not running, and will not.
class PausableSource final : public Source {
 public:
  void adopt(std::unique_ptr<Source> source) noexcept {
    may_block_ = source->may_block();
    max_blocks_ = source->max_blocks();
    const os::Lock lock(mutex_);
    source_ = std::move(source);
  }

  void set_paused(bool paused) {
    const os::Lock lock(mutex_);
    paused_ = paused;
  }

  // The callback is destroyed on the owner's thread, before what it refers to.
  void end() {
    const os::Lock lock(mutex_);
    source_.reset();
  }

  bool next(Entry& entry, std::optional<Error>& failure) override {
    const os::Lock lock(mutex_);
    return source_ && !paused_ && source_->next(entry, failure);
  }
  void rewind() noexcept override {
    const os::Lock lock(mutex_);
    if (source_) source_->rewind();
  }
  [[nodiscard]] bool may_block() const override { return may_block_; }
  [[nodiscard]] std::uint64_t max_blocks() const override { return max_blocks_; }

 private:
  os::Mutex mutex_{os::LockRank::stream_source};
  std::unique_ptr<Source> source_ GUARDED_BY(mutex_);
  bool may_block_ = false;
  std::uint64_t max_blocks_ = 0;
  bool paused_ GUARDED_BY(mutex_) = false;
};

// A stream that its owner and a helper take turns with.
class SharedStream final : public Task, public std::enable_shared_from_this<SharedStream> {
 public:
  // It is a second step, so that a stream is not lost if there is no memory for the first.
  void adopt(std::unique_ptr<Stream> stream, std::unique_ptr<PausableSource> pausable) noexcept {
    stream_ = std::move(stream);
    source_ = pausable.get();
    source_->adopt(std::exchange(stream_->source(), std::move(pausable)));
  }

  [[nodiscard]] bool in_forked_child() const { return stream_->pool()->in_forked_child(); }

  std::optional<Delivery> try_next() {
    const os::Lock lock(mutex_);
    if (busy_) return std::nullopt;
    if (kept_) return take_kept();
    Pin page = stream_->try_next();
    return page ? std::optional<Delivery>(take_page(page)) : std::nullopt;
  }

  void next_for(std::shared_ptr<BasicOperation> operation) {
    os::Lock lock(mutex_);
    wanted_by_ = std::move(operation);
    if (busy_) return;
    busy_ = true;
    stats_ = stream_->stats();
    lock.unlock();
    runtime().others.add(shared_from_this());
  }

  Next next() {
    if (in_forked_child()) return stream_->next();
    os::Lock lock(mutex_);
    while (busy_) idle_.wait(mutex_);
    Next kept = std::exchange(kept_, std::nullopt);
    lock.unlock();
    return kept ? std::move(kept) : stream_->next();
  }

  // With `for_good`, the callback is destroyed too.
  void reset(bool for_good) noexcept {
    os::Lock lock(mutex_);
    const auto waiting = std::exchange(wanted_by_, nullptr);  // First: a pause looks like the end.
    resetting_ = true;
    {
      const os::Unlock unlocked(mutex_);
      for_good ? source_->end() : source_->set_paused(true);
    }
    resetting_ = false;
    if (!std::exchange(reset_due_, true)) runtime().begin_abandoned_call();
    if (!busy_) reset_now();
    lock.unlock();
    if (waiting) waiting->cancel();
  }

  StreamStats stats() {
    const os::Lock lock(mutex_);
    return busy_ ? stats_ : stream_->stats();
  }

 private:
  [[nodiscard]] AsyncRuntime& runtime() const { return stream_->pool()->async(); }

  Next next_or_what_it_threw() {
    return or_what_it_threw(Errc::callback_failed, "stream", "the stream's callback",
                            [&] { return or_out_of_memory([&] { return stream_->next(); }); });
  }

  void run() override {
    const os::Lock lock(mutex_);
    while (!kept_ || reset_due_) {
      if (reset_due_) reset_now();
      if (!wanted_by_) break;
      Next next;
      {
        const os::Unlock unlocked(mutex_);
        next = or_out_of_memory([&] { return next_or_what_it_threw(); });
      }
      kept_ = std::move(next).value_or(Pin());
    }
    finish();
  }

  void fail(const Error& error) override {
    const os::Lock lock(mutex_);
    if (reset_due_) reset_now();
    if (!kept_) kept_ = error;
    finish();
  }

  // Under the lock, so that a cancelled wait leaves the result for the next, in its turn.
  void finish() REQUIRES(mutex_) {
    if (const auto waiting = std::exchange(wanted_by_, nullptr)) {
      const Delivery delivery = take_kept();
      if (!waiting->deliver(delivery))
        kept_ = delivery ? Result<Pin>(Pin(*delivery)) : delivery.error();
    }
    if (kept_ && *kept_ && !**kept_) kept_.reset();  // The stream will give its end again.
    busy_ = false;
    idle_.notify_all();
  }

  Delivery take_kept() REQUIRES(mutex_) {
    Result<Pin> kept = std::exchange(kept_, std::nullopt).value_or(Pin());
    return kept ? Delivery(take_page(*kept)) : kept.error();
  }

  void reset_now() REQUIRES(mutex_) {
    stream_->reset();
    kept_.reset();
    reset_due_ = false;
    if (!resetting_) source_->set_paused(false);
    runtime().end_abandoned_call();
  }

  std::unique_ptr<Stream> stream_;  // The helper's while `busy_`, and else the owner's.
  PausableSource* source_ = nullptr;

  os::Mutex mutex_{os::LockRank::async_stream};
  os::CondVar idle_;
  bool busy_ GUARDED_BY(mutex_) = false;
  bool resetting_ GUARDED_BY(mutex_) = false;  // The owner is pausing the source.
  bool reset_due_ GUARDED_BY(mutex_) = false;
  std::shared_ptr<BasicOperation> wanted_by_ GUARDED_BY(mutex_);
  Next kept_ GUARDED_BY(mutex_);          // An empty pin stands for the end.
  StreamStats stats_ GUARDED_BY(mutex_);  // From before it was busy.
};

class AsyncCursor final : public Cursor {
 public:
  // Takes the Stream that `cursor` is, unless it throws.
  explicit AsyncCursor(std::unique_ptr<Cursor>& cursor)
      : shared(os::share_in_this_process(new SharedStream)) {
    auto pausable = std::make_unique<PausableSource>();
    shared->adopt(std::unique_ptr<Stream>(static_cast<Stream*>(cursor.release())),
                  std::move(pausable));
  }
  AsyncCursor(const AsyncCursor&) = delete;
  AsyncCursor& operator=(const AsyncCursor&) = delete;
  ~AsyncCursor() override {
    if (!shared->in_forked_child()) shared->reset(/*for_good=*/true);
  }

  Next next() override { return shared->next(); }
  void reset() noexcept override {
    if (!shared->in_forked_child()) shared->reset(/*for_good=*/false);
  }
  [[nodiscard]] StreamStats stats() const override {
    return shared->in_forked_child() ? StreamStats() : shared->stats();
  }

  const std::shared_ptr<SharedStream> shared;
};

class StreamOperation final : public BasicOperation,
                              public std::enable_shared_from_this<StreamOperation> {
 public:
  explicit StreamOperation(std::shared_ptr<SharedStream> stream) : stream_(std::move(stream)) {}

 private:
  void begin() override { std::exchange(stream_, nullptr)->next_for(shared_from_this()); }

  std::shared_ptr<SharedStream> stream_;
};

}  // namespace

Attempt attempt_next(ReadStream& stream) {
  std::unique_ptr<Cursor>& cursor = StreamAccess::of(stream);
  if (!cursor) return {PageRef()};
  if (dynamic_cast<AsyncCursor*>(cursor.get()) == nullptr) {
    if (static_cast<Stream&>(*cursor).pool()->in_forked_child())
      return {Error(Errc::wrong_process)};
    cursor = std::make_unique<AsyncCursor>(cursor);
  }
  const std::shared_ptr<SharedStream>& shared = static_cast<AsyncCursor&>(*cursor).shared;
  if (shared->in_forked_child()) return {Error(Errc::wrong_process)};
  if (std::optional<Delivery> ready = shared->try_next()) return {std::move(ready)};
  return {.operation = std::make_shared<StreamOperation>(shared)};
}

}  // namespace pageio::detail
