// Which workers are awake, in shared memory.
//
// Only as many run as there are CPUs to spare: more would take the CPU from the threads that they
// serve. A worker that is about to block gives up its run permit, and a caller that sleeps lends
// one.
//
// Work must not be left with every worker asleep, as it would be if the host pushed a request and
// saw a worker running, while that worker saw an empty queue and fell asleep. So each side changes
// its own state first and looks at the other's afterwards: the host pushes and then looks for a
// sleeper, and a worker marks itself asleep and then looks at the queue. One of them sees the
// other's change.
#pragma once

#include <pageio/io_options.hpp>

#include <array>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::wire {

enum class Activity : std::uint32_t {
  absent,
  running,
  blocked,  // In a system call that waits.
  asleep,
  idle,  // Asleep since the host last called `mark_idle`.
};

// Starts as zeroed memory. Thread-safe.
class WorkerTable {
 public:
  // Wakes the lowest sleeper if there is a run permit, so that the highest become idle and can go.
  // False if there is a permit and no sleeper.
  bool wake_one();

  // For the host.
  void set_spare_cpus(std::uint32_t count);
  void lend_run_permit() { ++lent_permits_; }
  void take_run_permit_back() { --lent_permits_; }
  [[nodiscard]] std::uint32_t run_permits() const { return spare_cpus_ + lent_permits_; }
  void admit(std::uint32_t worker);
  void dismiss(std::uint32_t worker);  // It quits after its present request.
  // True if the worker has slept ever since the last call.
  bool mark_idle(std::uint32_t worker);
  // After a worker's end. It may have died between choosing another and waking it.
  void remove(std::uint32_t worker);

  // For a worker, about itself.
  void set(std::uint32_t worker, Activity activity);
  [[nodiscard]] bool must_quit(std::uint32_t worker) const { return dismissed_[worker]; }
  // Whether lower workers leave a run permit for this one.
  [[nodiscard]] bool has_run_permit(std::uint32_t worker) const {
    return running_below(worker) < run_permits();
  }
  [[nodiscard]] bool has_free_permit() const { return running_below(used_) < run_permits(); }
  // Returns once the worker is no longer asleep.
  void sleep(std::uint32_t worker) const;

 private:
  [[nodiscard]] std::uint32_t running_below(std::uint32_t worker) const;
  bool wake(std::uint32_t worker);

  os::Atomic<std::uint32_t> used_;  // Workers from here on have never existed.
  os::Atomic<std::uint32_t> spare_cpus_;
  os::Atomic<std::uint32_t> lent_permits_;
  std::array<os::Atomic<std::uint32_t>, max_io_workers> activities_;  // Each is a futex.
  alignas(64) std::array<os::Atomic<bool>, max_io_workers> dismissed_;
};

}  // namespace pageio::wire
