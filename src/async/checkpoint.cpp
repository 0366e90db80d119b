// An asynchronous checkpoint is the blocking one, on a helper.
#include "async/operation.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

class CheckpointOperation final : public BasicOperation,
                                  public Task,
                                  public std::enable_shared_from_this<CheckpointOperation> {
 public:
  explicit CheckpointOperation(std::shared_ptr<Pool> pool) : pool_(std::move(pool)) {}

 private:
  void begin() override { pool_->async().checkpoints.add(shared_from_this()); }

  void fail(const Error& error) override { deliver(error); }

  void run() override {
    if (is_over()) return;
    const Result<void> done = or_out_of_memory([&] { return pool_->checkpoint({}); });
    const bool is_delivered = deliver(done ? Delivery(PageRef()) : done.error());
    if (!is_delivered && !done && done.error().code() == Errc::changes_lost) {
      pool_->files().tell_again(done.error());
    }
  }

  const std::shared_ptr<Pool> pool_;
};

}  // namespace

Attempt attempt_checkpoint(const BufferPool& pool) {
  const std::shared_ptr<Pool>& core = PoolAccess::of(pool);
  if (!core) return {Error(Errc::closed)};
  if (auto open = core->check_open("checkpoint"); !open) return {open.error()};
  return {.operation = std::make_shared<CheckpointOperation>(core)};
}

}  // namespace pageio::detail
