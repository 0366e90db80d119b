#include "workers/worker_table.hpp"

#include <algorithm>
#include <chrono>

#include "os/futex.hpp"

namespace pageio::wire {
namespace {

constexpr auto long_sleep = std::chrono::seconds(1);

constexpr std::uint32_t word(Activity activity) { return static_cast<std::uint32_t>(activity); }

}  // namespace

void WorkerTable::wake_one() {
  if (!has_free_permit()) return;
  for (Seat seat = 0; seat < used_; ++seat) {
    if (!change(seat, Activity::asleep, Activity::running)) continue;
    os::futex_wake_all(activities_[seat], os::Scope::shared_memory);
    return;
  }
}

void WorkerTable::set_spare_cpus(std::uint32_t count) {
  count = std::max(count, 1U);
  if (spare_cpus_ != count) spare_cpus_ = count;
}

void WorkerTable::count_running_as_blocked() {
  for (Seat seat = 0; seat < used_; ++seat) change(seat, Activity::running, Activity::blocked);
}

void WorkerTable::dismiss(std::uint32_t worker) {
  dismissed_[worker] = true;
  for (Seat seat = 0; seat < used_; ++seat) {
    if (owners_[seat] != worker + 1) continue;
    change(seat, Activity::asleep, Activity::running);
    os::futex_wake_all(activities_[seat], os::Scope::shared_memory);
  }
}

void WorkerTable::remove(std::uint32_t worker) {
  for (Seat seat = 0; seat < used_; ++seat) {
    if (owners_[seat] == worker + 1) leave(seat);
    if (activities_[seat] != word(Activity::asleep))
      os::futex_wake_all(activities_[seat], os::Scope::shared_memory);
  }
}

// There are seats for all the threads that there can be.
WorkerTable::Seat WorkerTable::take_seat(std::uint32_t worker, Activity activity) {
  for (Seat seat = 0;; seat = (seat + 1) % seat_count) {
    os::raise_to(used_, seat + 1);
    if (std::uint32_t none = 0; !owners_[seat].compare_exchange_strong(none, worker + 1)) continue;
    set(seat, activity);
    return seat;
  }
}

void WorkerTable::leave(Seat seat) {
  set(seat, Activity::absent);
  owners_[seat] = 0;
}

bool WorkerTable::has_run_permit(Seat seat) const {
  std::uint32_t permits = spare_cpus_ + lent_permits_;
  for (Seat lower = 0; lower < seat && permits > 0; ++lower) {
    if (activities_[lower] == word(Activity::running)) --permits;
  }
  return permits > 0;
}

bool WorkerTable::has_sleeper() const {
  return std::any_of(activities_.begin(), activities_.begin() + used_,
                     [](const auto& activity) { return activity == word(Activity::asleep); });
}

// A thread that is woken looks for another sleeper, and one that leaves does so once it is absent.
// So they do not count on each other.
bool WorkerTable::sleep(Seat seat, bool may_leave) {
  const os::Clock::time_point end = os::Clock::now() + long_sleep;
  while (activities_[seat] == word(Activity::asleep)) {
    if (may_leave && os::Clock::now() >= end && change(seat, Activity::asleep, Activity::absent))
      return !has_sleeper();
    os::futex_wait(activities_[seat], word(Activity::asleep), os::Scope::shared_memory,
                   may_leave ? std::optional(long_sleep) : std::nullopt);
  }
  return true;
}

bool WorkerTable::change(Seat seat, Activity from, Activity to) {
  std::uint32_t seen = activities_[seat];
  return seen == word(from) && activities_[seat].compare_exchange_strong(seen, word(to));
}

}  // namespace pageio::wire
