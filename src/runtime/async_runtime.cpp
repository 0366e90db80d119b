#include "runtime/async_runtime.hpp"

#include <utility>

namespace pageio::detail {

// There is one for each time that the list of misses stops being empty, and only this empties it.
// So the misses keep the runtime alive until this task has done with it.
class AsyncRuntime::StartReads final : public Task {
 public:
  explicit StartReads(AsyncRuntime& runtime) : runtime_(runtime) {}

  void run() override {
    const auto misses = runtime_.take_misses();
    Batch batch(runtime_.io_);
    for (const auto& miss : misses) miss->start_read(batch);
    batch.submit();
    for (const auto& miss : misses) runtime_.waiters.add(miss);
  }

  void fail(const Error& error) override {
    for (const auto& miss : runtime_.take_misses()) miss->fail(error);
  }

 private:
  AsyncRuntime& runtime_;
};

void AsyncRuntime::add_miss(std::shared_ptr<Miss> miss) {
  os::Lock lock(mutex_);
  // The first miss brings the task for all. It is made first, because later misses count on it.
  auto task = misses_.empty() ? std::make_shared<StartReads>(*this) : nullptr;
  misses_.push_back(std::move(miss));
  lock.unlock();
  if (task) starters.add(std::move(task));
}

std::vector<std::shared_ptr<Miss>> AsyncRuntime::take_misses() {
  const os::Lock lock(mutex_);
  return std::exchange(misses_, {});
}

void AsyncRuntime::end_abandoned_call() {
  if (--abandoned_calls_ == 0) abandoned_calls_.notify_all();
}

void AsyncRuntime::wait_for_abandoned_calls() const {
  for (std::uint32_t count = abandoned_calls_; count > 0; count = abandoned_calls_) {
    abandoned_calls_.wait(count);
  }
}

}  // namespace pageio::detail
