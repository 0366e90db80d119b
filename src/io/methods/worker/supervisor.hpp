// The thread that starts, replaces and retires workers.
//
// Invariant 11: a killed worker costs a retry and nothing else. One that is stopped is killed after
// a deadline. A worker's requests are reissued only once its death is confirmed (invariant 4).
//
// A worker process that kept rights which its host has given up would be a way back to them. So all
// are replaced when the host's rights change. The kernel tells nobody of that, nor of a debugger's
// stop, so the thread looks at intervals. With worker threads it does so only while they have work.
//
// Nothing on that thread throws. It needs memory only to start a worker or to word an error, and a
// lack of it then counts as a failed start.
//
// Starting a process takes a millisecond, which no scan should wait for; that is why this is a
// thread and not a chore of the waiters.
#pragma once

#include <pageio/io_method.hpp>

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "io/methods/worker/launcher.hpp"
#include "os/event.hpp"
#include "os/lock.hpp"
#include "workers/work_queue.hpp"

namespace pageio::detail {

// Thread-safe.
class Supervisor {
 public:
  Supervisor(Launcher launcher, const wire::WorkQueue& queue)
      : launcher_(std::move(launcher)), queue_(queue) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();  // Ends the workers.

  // Returns when the first workers are ready, or one has failed. Unset, the count is automatic.
  Result<void> start(std::optional<std::uint32_t> count);

  void set_count(std::optional<std::uint32_t> count);

  // Workers may ask for the file from the first call until the second. That one returns when no
  // worker has it open, so that its volume can be unmounted and a deleted file's space is free.
  void share_file(const IoFile& file);
  void withdraw_file(const IoFile& file);

  // Call it after a push.
  void note_work() {
    if (is_resting_ && is_resting_.exchange(false)) wake_up_.notify();
  }

  [[nodiscard]] WorkerStats stats() const;

 private:
  using Clock = os::Clock;

  struct Member {
    std::unique_ptr<Worker> worker{};
    Clock::time_point started;
    std::uint64_t claims_before = 0;  // The queue's, at its start.
    bool had_work = false;            // Requests were waiting at its start.
    bool ready = false;
    bool leaving = false;
    std::optional<Clock::time_point> stopped_since{};
  };
  using Members = std::map<std::uint32_t, Member>;  // By the worker's index.

  struct SharedFile {
    int descriptor = -1;
    std::bitset<max_io_workers> holders{};  // The workers that may have a copy of it.
  };

  void run();
  void reconcile() REQUIRES(mutex_);
  void wait_for_events() REQUIRES(mutex_);
  void read_message(std::uint32_t index, Member& member) REQUIRES(mutex_);
  void reject(Member& member, const Error& why) REQUIRES(mutex_);
  void reap(std::uint32_t index) REQUIRES(mutex_);
  void note_failure(const Member& member, const Error& why) REQUIRES(mutex_);
  bool forget_failures_if_it_works(const Member& member) REQUIRES(mutex_);
  void follow_the_hosts_rights() REQUIRES(mutex_);
  void inspect() REQUIRES(mutex_);
  void kill_if_stopped(Member& member, Clock::time_point now) REQUIRES(mutex_);
  void start_and_retire() REQUIRES(mutex_);
  Result<void> start_member(std::uint32_t index, Member member) REQUIRES(mutex_);
  void fail_queued_requests() const REQUIRES(mutex_);
  void report_start(const Result<void>& outcome) REQUIRES(mutex_);
  void call_again_at(Clock::time_point time) REQUIRES(mutex_);
  [[nodiscard]] std::uint32_t count_ready() const REQUIRES(mutex_);

  const Launcher launcher_;
  const wire::WorkQueue& queue_;
  os::EventFd wake_up_;
  os::Thread thread_;

  os::Atomic<bool> is_resting_{false};  // No inspection is planned.

  mutable os::Mutex mutex_{os::LockRank::inside_method};  // Guards what follows.
  os::CondVar file_closed_;                               // By a worker, or by its death.
  os::CondVar first_start_ended_;
  std::map<std::uint64_t, SharedFile> files_ GUARDED_BY(mutex_);  // By their ids.
  Members members_ GUARDED_BY(mutex_);
  std::uint32_t target_ GUARDED_BY(mutex_) = 0;  // How many workers there should be.
  os::Rights rights_ GUARDED_BY(mutex_);         // With which the workers were started.
  std::uint32_t files_closing_ GUARDED_BY(mutex_) = 0;
  // How many workers have ended since a new one last did any work. Those that started together
  // count once.
  std::uint32_t failures_ GUARDED_BY(mutex_) = 0;
  // The last of them was started because requests were waiting.
  bool failure_dooms_requests_ GUARDED_BY(mutex_) = false;
  std::uint64_t claims_at_inspection_ GUARDED_BY(mutex_) = 0;
  Clock::time_point next_inspection_ GUARDED_BY(mutex_);
  Clock::time_point last_failure_ GUARDED_BY(mutex_);
  std::optional<Clock::time_point> next_call_ GUARDED_BY(mutex_);
  std::optional<Result<void>> first_start_ GUARDED_BY(mutex_);  // Its outcome, once that is known.
  std::optional<Error> last_start_error_ GUARDED_BY(mutex_);
  bool ending_ GUARDED_BY(mutex_) = false;
  WorkerStats totals_ GUARDED_BY(mutex_);  // Its `cpu_time` is that of dead workers.
};

}  // namespace pageio::detail
