// Makes asynchronous operations take turns with the frames.
//
// An operation pins its page before its handler runs, and a busy event loop may be long in coming.
// Those pins are not the callers', so they must not give anybody pool_exhausted. Two rules see to
// that. Misses may have half of the frames and hits a quarter, which leaves the rest to blocking
// calls. And an operation that finds no frame, because callers have pinned the rest, is parked
// while any other has a Transit. A caller's unpin tells nobody, so a timer resumes the parked too.
//
// Each Transit that ends resumes one parked operation, which must begin a Transit even if it has
// been cancelled. So the parked are never left without one to wait for. An operation announces that
// it is parked before it reads the count of ended Transits, and the end of one raises that count
// before it looks for the announcement, so one of the two always sees the other.
#pragma once

#include <pageio/detail/async.hpp>

#include <cstdint>
#include <memory>

#include "io/batch.hpp"
#include "os/lock.hpp"
#include "runtime/thread_pool.hpp"

namespace pageio::detail {

// An operation whose page is absent. It runs as a task once its read has been submitted.
class Miss : public Task {
 public:
  // It must begin a Transit that has the turn.
  virtual void take_turn() noexcept = 0;
  virtual void start_read(Batch& batch) = 0;
};

// Thread-safe. Each task that is given to it must keep the pool alive.
class FrameTurns {
 public:
  FrameTurns(Io& io, std::uint32_t frames, ThreadPool& starters, ThreadPool& waiters);

  void set_frames(std::uint32_t frames);

  // When its turn has come, a starter starts the read, in one batch with all the others that may
  // begin by then, and passes the task on to the waiters.
  void add_miss(std::shared_ptr<Miss> miss);

  // If not, a hit must wait for a turn as a miss does.
  [[nodiscard]] bool has_room_for_a_hit() const { return without_turn_ < max_turns_ / 2; }

  // For Transit's own members.
  void begin(Transit& transit);
  void end(const Transit& transit);

  // Whether another operation may have held a frame at some time since `own` began.
  [[nodiscard]] bool others_held_frames(const Transit& own) const {
    return begun_ - own.ended_before_ > 1;
  }

  // Gives the task to the waiters once a frame may be free. `own` ends without resuming anybody.
  void park(Transit own, std::shared_ptr<Task> task);

 private:
  class StartReads;
  class Timer;

  void go_on(os::Lock<os::Mutex>& lock, bool resumes_one) NO_THREAD_SAFETY_ANALYSIS;
  [[nodiscard]] bool miss_may_begin() const REQUIRES(mutex_);
  TaskQueue take_misses();

  os::Atomic<std::uint32_t> max_turns_;
  ThreadPool& starters_;
  ThreadPool& waiters_;
  const std::shared_ptr<Task> start_reads_;
  const std::shared_ptr<Timer> timer_;
  ThreadPool timer_thread_{{.while_quick = 1, .while_stalled = 1}};

  os::Atomic<std::uint64_t> begun_{0};  // Transits, without those that were given up to park.
  os::Atomic<std::uint64_t> ended_{0};
  os::Atomic<bool> has_parked_{false};

  os::Mutex mutex_{os::LockRank::frame_turns};
  TaskQueue misses_ GUARDED_BY(mutex_);  // Whose turn has yet to come.
  TaskQueue parked_ GUARDED_BY(mutex_);
  std::uint32_t turns_ GUARDED_BY(mutex_) = 0;
  os::Atomic<std::uint32_t> without_turn_{0};  // The Transits that have none, as those of hits.
  std::shared_ptr<Pool> pool_of_timer_ GUARDED_BY(mutex_);  // While the timer is set.
  bool start_is_queued_ GUARDED_BY(mutex_) = false;
};

}  // namespace pageio::detail
