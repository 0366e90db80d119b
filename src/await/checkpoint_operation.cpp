// An awaited checkpoint or flush is the blocking one, on a helper.
#include <stop_token>

#include "await/operation.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

class CheckpointOperation final : public Operation {
 public:
  // With `file`, it is that file's flush.
  CheckpointOperation(Ticket ticket, std::shared_ptr<Pool> pool, std::shared_ptr<OpenFile> file,
                      CheckpointOptions options)
      : Operation(std::move(ticket)),
        pool_(std::move(pool)),
        file_(std::move(file)),
        on_progress_(std::move(options.on_progress)),
        callers_stop_(options.stop_token, [this] { stop_.request_stop(); }),
        options_{.bytes_per_second = options.bytes_per_second,
                 .up_to_lsn = options.up_to_lsn,
                 .stop_token = stop_.get_token(),
                 .on_progress = [this](const CheckpointProgress& now) { report(now); }} {}

 private:
  Step step(When /*when*/) override {
    if (!has_started_) {
      const Result<void> started = run_on_a_helper(pool_->io().helpers(), Helpers::Work::checkpoint,
                                                   &outcome_, [this] { return run(); });
      has_started_ = started.has_value();
      return started ? Step() : started.error();
    }
    // A loss is told only once, so it is taken here, where no cancellation can drop it.
    if (outcome_ && !file_) outcome_ = pool_->files().take_untold_failure();
    return outcome_ ? Result<PageRef>(PageRef()) : outcome_.error();
  }

  Result<void> run() {
    if (file_) return pool_->flush(*file_, Pool::Sync::yes, options_.stop_token);
    return or_what_it_threw(Errc::callback_failed, "checkpoint", "on_progress", [&] {
      return or_out_of_memory([&] { return take_checkpoint(*pool_, options_); });
    });
  }

  void report(const CheckpointProgress& now) {
    const os::Lock lock(mutex_);
    if (on_progress_) on_progress_(now);
  }

  // What the callback refers to may go as soon as this returns.
  void withdraw() noexcept override {
    stop_.request_stop();
    const os::Lock lock(mutex_);
    on_progress_ = nullptr;
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<OpenFile> file_;
  os::Mutex mutex_{os::LockRank::checkpoint_progress};
  std::function<void(const CheckpointProgress&)> on_progress_ GUARDED_BY(mutex_);
  std::stop_source stop_;
  const os::StopCallback<std::function<void()>> callers_stop_;
  const CheckpointOptions options_;
  bool has_started_ = false;
  Result<void> outcome_;
};

std::shared_ptr<Operation> in_pool(Ticket ticket, const std::shared_ptr<Pool>& pool,
                                   std::shared_ptr<OpenFile> file, CheckpointOptions options) {
  const Result<void> open =
      pool ? pool->check_open(file ? "flush" : "checkpoint") : Error(Errc::closed);
  if (!open) return finished_operation(std::move(ticket), open.error());
  return std::make_shared<CheckpointOperation>(std::move(ticket), pool, std::move(file),
                                               std::move(options));
}

}  // namespace

std::shared_ptr<Operation> flush_operation(Ticket ticket, const File& file) {
  return in_pool(std::move(ticket), FileAccess::pool_of(file), FileAccess::of(file), {});
}

std::shared_ptr<Operation> checkpoint_operation(Ticket ticket, const BufferPool& pool,
                                                CheckpointOptions options) {
  return in_pool(std::move(ticket), PoolAccess::of(pool), nullptr, std::move(options));
}

}  // namespace pageio::detail
