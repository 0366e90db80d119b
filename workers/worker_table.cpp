#include "workers/worker_table.hpp"

#include <algorithm>

#include "os/futex.hpp"

namespace pageio::wire {
namespace {

constexpr std::uint32_t word(Activity activity) { return static_cast<std::uint32_t>(activity); }
constexpr bool is_sleeping(std::uint32_t activity) { return activity >= word(Activity::asleep); }

}  // namespace

bool WorkerTable::wake_one() {
  if (!has_free_permit()) return true;
  for (std::uint32_t worker = 0; worker < used_; ++worker) {
    if (wake(worker)) return true;
  }
  return false;
}

void WorkerTable::set_spare_cpus(std::uint32_t count) {
  count = std::max(count, 1U);
  if (spare_cpus_ != count) spare_cpus_ = count;
}

void WorkerTable::admit(std::uint32_t worker) {
  dismissed_[worker] = false;
  if (worker >= used_) used_ = worker + 1;
}

void WorkerTable::dismiss(std::uint32_t worker) {
  dismissed_[worker] = true;
  wake(worker);
}

bool WorkerTable::mark_idle(std::uint32_t worker) {
  std::uint32_t activity = word(Activity::asleep);
  activities_[worker].compare_exchange_strong(activity, word(Activity::idle));
  return activity == word(Activity::idle);
}

void WorkerTable::remove(std::uint32_t worker) {
  set(worker, Activity::absent);
  for (std::uint32_t other = 0; other < used_; ++other) {
    if (activities_[other] == word(Activity::running)) {
      os::futex_wake_all(activities_[other], os::Scope::shared_memory);
    }
  }
}

void WorkerTable::set(std::uint32_t worker, Activity activity) {
  activities_[worker] = word(activity);
}

void WorkerTable::sleep(std::uint32_t worker) const {
  for (std::uint32_t activity = activities_[worker]; is_sleeping(activity);
       activity = activities_[worker]) {
    os::futex_wait(activities_[worker], activity, os::Scope::shared_memory);
  }
}

std::uint32_t WorkerTable::running_below(std::uint32_t worker) const {
  return static_cast<std::uint32_t>(
      std::count(activities_.begin(), activities_.begin() + worker, word(Activity::running)));
}

bool WorkerTable::wake(std::uint32_t worker) {
  std::uint32_t activity = activities_[worker];
  while (is_sleeping(activity)) {
    if (activities_[worker].compare_exchange_weak(activity, word(Activity::running))) {
      os::futex_wake_all(activities_[worker], os::Scope::shared_memory);
      return true;
    }
  }
  return false;
}

}  // namespace pageio::wire
