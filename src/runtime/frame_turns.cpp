#include "runtime/frame_turns.hpp"

#include <chrono>
#include <utility>

namespace pageio::detail {

// It is queued only while there are misses, and only it takes them. So they keep the pool alive
// until it has done with it.
class FrameTurns::StartReads final : public Task {
 public:
  StartReads(FrameTurns& turns, Io& io) : turns_(turns), io_(io) {}

  void run() override {
    TaskQueue misses = turns_.take_misses();
    if (misses.empty()) return;
    TaskQueue started;
    Batch batch(io_);
    while (std::shared_ptr<Task> task = misses.pop()) {
      auto& miss = static_cast<Miss&>(*task);
      miss.take_turn();
      miss.start_read(batch);
      started.push(std::move(task));
    }
    batch.submit();
    while (std::shared_ptr<Task> task = started.pop()) turns_.waiters_.add(std::move(task));
  }

  void fail(const Error& error) override {
    for (TaskQueue misses = turns_.take_misses(); const auto task = misses.pop();) {
      static_cast<Miss&>(*task).take_turn();
      task->fail(error);
    }
  }

 private:
  FrameTurns& turns_;
  Io& io_;
};

class FrameTurns::Timer final : public Task {
 public:
  explicit Timer(FrameTurns& turns) : turns_(turns) {}

  // If the operation is parked again, it sets the timer again. If not, its Transit's end goes on.
  void run() override {
    os::sleep_for(std::chrono::milliseconds(20));
    end(/*resumes_one=*/true);
  }

  void fail(const Error& /*error*/) override { end(/*resumes_one=*/false); }

 private:
  void end(bool resumes_one) {
    std::shared_ptr<Pool> keep_alive;
    os::Lock lock(turns_.mutex_);
    keep_alive = std::move(turns_.pool_of_timer_);
    turns_.go_on(lock, resumes_one);
  }

  FrameTurns& turns_;
};

FrameTurns::FrameTurns(Io& io, std::uint32_t frames, ThreadPool& starters, ThreadPool& waiters)
    : max_turns_(frames / 2),
      starters_(starters),
      waiters_(waiters),
      start_reads_(std::make_shared<StartReads>(*this, io)),
      timer_(std::make_shared<Timer>(*this)) {}

void FrameTurns::set_frames(std::uint32_t frames) {
  os::Lock lock(mutex_);
  max_turns_ = frames / 2;
  go_on(lock, /*resumes_one=*/false);
}

void FrameTurns::add_miss(std::shared_ptr<Miss> miss) {
  os::Lock lock(mutex_);
  misses_.push(std::move(miss));
  go_on(lock, /*resumes_one=*/false);
}

void FrameTurns::begin(Transit& transit) {
  transit.ended_before_ = ended_;
  ++begun_;
  if (!transit.has_turn_) ++without_turn_;
}

void FrameTurns::end(const Transit& transit) {
  if (!transit.has_turn_) --without_turn_;
  ++ended_;
  if (!transit.has_turn_ && !has_parked_) return;
  os::Lock lock(mutex_);
  if (transit.has_turn_) --turns_;
  go_on(lock, /*resumes_one=*/true);
}

void FrameTurns::park(Transit own, std::shared_ptr<Task> task) {
  const std::shared_ptr<Pool> keep_alive = std::move(own.pool_);
  os::Lock lock(mutex_);
  parked_.push(std::move(task));
  has_parked_ = true;
  own.has_turn_ ? --turns_ : --without_turn_;
  const std::uint64_t begun = --begun_;
  const std::uint64_t ended = ended_;
  const bool sets_timer = !std::exchange(pool_of_timer_, keep_alive);
  go_on(lock, /*resumes_one=*/ended != own.ended_before_ || begun <= ended);
  if (sets_timer) timer_thread_.add(timer_);
}

// Unlocks, and then gives the helpers what may run now.
void FrameTurns::go_on(os::Lock<os::Mutex>& lock, bool resumes_one) {
  std::shared_ptr<Task> resumed = resumes_one ? parked_.pop() : nullptr;
  if (resumed && parked_.empty()) has_parked_ = false;
  const bool starts = miss_may_begin() && !std::exchange(start_is_queued_, true);
  lock.unlock();
  if (resumed) waiters_.add(std::move(resumed));
  if (starts) starters_.add(start_reads_);
}

bool FrameTurns::miss_may_begin() const {
  return !misses_.empty() && turns_ < max_turns_ && parked_.empty();
}

TaskQueue FrameTurns::take_misses() {
  TaskQueue taken;
  const os::Lock lock(mutex_);
  start_is_queued_ = false;
  for (; miss_may_begin(); ++turns_) taken.push(misses_.pop());
  return taken;
}

}  // namespace pageio::detail
