// An asynchronous step of a stream. A page that is ready is taken at once. Otherwise a helper makes
// the blocking call, and may still be in it when the wait is cancelled and the owner goes on.

#include "async/operation.hpp"
#include "os/lock.hpp"
#include "pool/pool.hpp"
#include "stream/stream.hpp"

namespace pageio::detail {
namespace {

using Next = std::optional<Result<Pin>>;

class SharedStream;

// It is a task when it has been parked, for want of a frame, and may try again.
class StreamOperation final : public BasicOperation,
                              public Task,
                              public std::enable_shared_from_this<StreamOperation> {
 public:
  explicit StreamOperation(std::shared_ptr<SharedStream> stream) : stream_(std::move(stream)) {}

  void park(std::shared_ptr<SharedStream> stream, Transit transit);

 private:
  void begin() override;
  void run() override;
  void fail(const Error& error) override;

  std::shared_ptr<SharedStream> stream_;  // Before it begins, and while it is parked.
};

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

  // A helper's Transit lapses while the callback runs, or others could be parked behind that.
  void set_transit(Transit* transit, const std::shared_ptr<Pool>& pool) {
    transit_ = may_block_ ? transit : nullptr;
    pool_ = &pool;
  }

  bool next(Entry& entry, std::optional<Error>& failure) override {
    if (transit_ != nullptr) *transit_ = {};
    const auto begin_again = [this](Transit* transit) { *transit = Transit(*pool_); };
    const std::unique_ptr<Transit, decltype(begin_again)> lapsed(transit_, begin_again);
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
  Transit* transit_ = nullptr;
  const std::shared_ptr<Pool>* pool_ = nullptr;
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

  [[nodiscard]] const std::shared_ptr<Pool>& pool() const { return stream_->pool(); }
  [[nodiscard]] bool in_forked_child() const { return pool()->in_forked_child(); }

  std::optional<Delivery> try_next() {
    const os::Lock lock(mutex_);
    if (busy_) return std::nullopt;
    if (kept_) return take_kept();
    Pin page = stream_->try_next();
    return page ? std::optional<Delivery>(take_page(page)) : std::nullopt;
  }

  // False if the operation was parked, and is no longer wanted.
  bool next_for(std::shared_ptr<StreamOperation> operation, bool was_parked) {
    os::Lock lock(mutex_);
    if (was_parked && (wanted_by_ != operation || operation->is_over())) return false;
    wanted_by_ = std::move(operation);
    if (busy_) return true;
    busy_ = true;
    stats_ = stream_->stats();
    lock.unlock();
    ThreadPool& helpers =
        source_->may_block() ? runtime().streams_with_callbacks : runtime().streams;
    helpers.add(shared_from_this());
    return true;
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
  [[nodiscard]] AsyncRuntime& runtime() const { return pool()->async(); }

  Next next_or_what_it_threw() {
    return or_what_it_threw(Errc::callback_failed, "stream", "the stream's callback", [&] {
      return or_out_of_memory([&] { return stream_->next_or_stay(); });
    });
  }

  void run() override {
    Transit transit(pool());
    os::Lock lock(mutex_);
    while (!kept_ || reset_due_) {
      if (reset_due_) reset_now();
      if (!wanted_by_) break;
      Next next;
      {
        const os::Unlock unlocked(mutex_);
        source_->set_transit(&transit, pool());
        next = or_out_of_memory([&] { return next_or_what_it_threw(); });
        source_->set_transit(nullptr, pool());
      }
      if (reset_due_ || !stream_->has_stayed()) {
        kept_ = std::move(next).value_or(Pin());
      } else if (!runtime().turns.others_held_frames(transit)) {
        stream_->skip();
        kept_ = std::move(next);
      } else if (wanted_by_) {
        // The stream is its owner's meanwhile, who may cancel the wait and make a blocking call.
        const std::shared_ptr<StreamOperation> waiting = wanted_by_;
        become_idle();
        lock.unlock();
        waiting->park(shared_from_this(), std::move(transit));
        return;
      }
    }
    finish(std::move(transit));
  }

  void fail(const Error& error) override {
    Transit transit(pool());
    const os::Lock lock(mutex_);
    if (reset_due_) reset_now();
    if (!kept_) kept_ = error;
    finish(std::move(transit));
  }

  // Under the lock, so that a cancelled wait leaves the result for the next, in its turn.
  void finish(Transit&& transit) REQUIRES(mutex_) {
    if (const auto waiting = std::exchange(wanted_by_, nullptr)) {
      const Delivery delivery = take_kept();
      if (!waiting->deliver(delivery, std::move(transit)))
        kept_ = delivery ? Result<Pin>(Pin(*delivery)) : delivery.error();
    }
    if (kept_ && *kept_ && !**kept_) kept_.reset();  // The stream will give its end again.
    become_idle();
  }

  void become_idle() REQUIRES(mutex_) {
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
  std::shared_ptr<StreamOperation> wanted_by_ GUARDED_BY(mutex_);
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

void StreamOperation::begin() {
  std::exchange(stream_, nullptr)->next_for(shared_from_this(), /*was_parked=*/false);
}

void StreamOperation::park(std::shared_ptr<SharedStream> stream, Transit transit) {
  stream_ = std::move(stream);
  stream_->pool()->async().turns.park(std::move(transit), shared_from_this());
}

void StreamOperation::run() {
  const std::shared_ptr<SharedStream> stream = std::move(stream_);
  if (stream->next_for(shared_from_this(), /*was_parked=*/true)) return;
  const Transit resumes_the_next(stream->pool());
}

void StreamOperation::fail(const Error& error) {
  const Transit resumes_the_next(std::exchange(stream_, nullptr)->pool());
  deliver(error);
}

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
  Transit transit(shared->pool());
  if (std::optional<Delivery> ready = shared->try_next()) {
    return {.outcome = std::move(ready), .transit = std::move(transit)};
  }
  return {.operation = std::make_shared<StreamOperation>(shared)};
}

}  // namespace pageio::detail
