// Which threads of the workers are awake, in shared memory. Each has a seat here.
//
// Only as many run as there are CPUs to spare: more would take the CPU from the threads that they
// serve. A thread that is about to block gives up its run permit, and a caller that sleeps lends
// one.
//
// Work must not be left with every thread asleep, as it would be if the host pushed a request and
// saw a thread running, while that thread saw an empty queue and fell asleep. So each side changes
// its own state first and looks at the other's afterwards: the host pushes and then looks for a
// sleeper, and a thread marks itself asleep and then looks at the queue. One of them sees the
// other's change.
#pragma once

#include <pageio/io_options.hpp>

#include <array>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::wire {

// Unless their number is set, there are so many workers, and each has up to so many threads.
inline constexpr std::uint32_t automatic_workers = 2;
inline constexpr std::uint32_t max_threads_of_worker = 128;

enum class Activity : std::uint32_t {
  absent,
  running,
  blocked,  // In a system call that waits.
  asleep,
};

// Starts as zeroed memory. Thread-safe.
class WorkerTable {
 public:
  using Seat = std::uint32_t;
  static constexpr Seat seat_count = max_io_workers + (automatic_workers * max_threads_of_worker);

  // Wakes the lowest sleeper if there is a run permit, so that the highest become idle and can go.
  void wake_one();

  // For the host.
  void set_automatic(bool is_automatic) { is_automatic_ = is_automatic; }
  void set_spare_cpus(std::uint32_t count);
  void lend_run_permit() { ++lent_permits_; }
  void take_run_permit_back() { --lent_permits_; }
  void count_running_as_blocked();  // Until each has finished its request.
  void admit(std::uint32_t worker) { dismissed_[worker] = false; }
  void dismiss(std::uint32_t worker);  // Its threads quit after their present requests.
  // After a worker's end. It may have died between choosing a sleeper and waking it.
  void remove(std::uint32_t worker);

  // For a worker, about itself.
  [[nodiscard]] bool must_quit(std::uint32_t worker) const { return dismissed_[worker]; }
  [[nodiscard]] bool may_add_threads(std::uint32_t worker) const {
    return is_automatic_ && worker < automatic_workers && !must_quit(worker);
  }
  Seat take_seat(std::uint32_t worker, Activity activity);
  void leave(Seat seat);
  void set(Seat seat, Activity activity) {
    activities_[seat] = static_cast<std::uint32_t>(activity);
  }
  // Whether lower seats leave a run permit for this one.
  [[nodiscard]] bool has_run_permit(Seat seat) const;
  [[nodiscard]] bool has_free_permit() const { return has_run_permit(used_); }
  [[nodiscard]] bool has_sleeper() const;
  // Returns once the thread has been woken. With `may_leave` it gives false after a long sleep, if
  // another sleeps too, and is then absent.
  bool sleep(Seat seat, bool may_leave);

 private:
  bool change(Seat seat, Activity from, Activity to);

  os::Atomic<Seat> used_;  // Seats from here on have never been taken.
  os::Atomic<bool> is_automatic_;
  os::Atomic<std::uint32_t> spare_cpus_;
  os::Atomic<std::uint32_t> lent_permits_;
  std::array<os::Atomic<std::uint32_t>, seat_count> activities_;  // Each is a futex.
  alignas(64) std::array<os::Atomic<bool>, max_io_workers> dismissed_;
  std::array<os::Atomic<std::uint32_t>, seat_count> owners_;  // A worker plus 1, or 0.
};

}  // namespace pageio::wire
