#include "aiobench/os/conditions.hpp"

#include <fmt/chrono.h>
#include <mntent.h>
#include <sched.h>
#include <sys/resource.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <numeric>
#include <sstream>

#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

// Forty of the usual ticks, over all CPUs.
constexpr Seconds min_measurable{0.4};

// The mount with the longest path that leads to the place, and of those the last, is its own.
void describe_storage(const std::filesystem::path& place, Conditions& conditions) {
  std::error_code unknown;
  const std::string path = canonical(place, unknown).native() + '/';
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(::setmntent("/proc/self/mounts", "re"),
                                                     ::endmntent);
  std::size_t longest = 0;
  while (const mntent* mount = mounts && !unknown ? ::getmntent(mounts.get()) : nullptr) {
    const std::string folder = std::filesystem::path(mount->mnt_dir) / "";
    if (!path.starts_with(folder) || folder.size() < longest) continue;
    longest = folder.size();
    conditions.device = mount->mnt_fsname;
    conditions.file_system = mount->mnt_type;
    conditions.mount_options = mount->mnt_opts;
  }
}

}  // namespace

ConditionsMeter::ConditionsMeter(const std::filesystem::path& place) {
  at_start_.date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  if (double load = 0; ::getloadavg(&load, 1) == 1) at_start_.load_average = load;
  describe_storage(place, at_start_);
}

// proc_stat(5) gives the columns: user, nice, system, idle, iowait, irq, softirq and steal.
// Interrupts are left out, because they are mostly those of our own I/O.
ConditionsMeter::CpuTimes ConditionsMeter::cpu_times() {
  cpu_set_t usable{};
  ::sched_getaffinity(0, sizeof usable, &usable);
  const Seconds tick(1 / static_cast<double>(::sysconf(_SC_CLK_TCK)));
  CpuTimes times;
  std::ifstream lines("/proc/stat");
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    std::istringstream fields(line);
    std::string name;
    std::array<double, 8> ticks{};
    fields >> name;
    for (double& each : ticks) fields >> each;
    const std::optional<std::uint64_t> cpu = parse_count(name.substr(3));
    if (!cpu || !CPU_ISSET(*cpu, &usable)) continue;
    times.all += tick * std::reduce(ticks.begin(), ticks.end());
    times.busy += tick * (ticks[0] + ticks[1] + ticks[2] + ticks[7]);
  }
  for (const int whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    ::getrusage(whose, &usage);
    for (const timeval part : {usage.ru_utime, usage.ru_stime}) {
      times.ours += std::chrono::seconds(part.tv_sec) + std::chrono::microseconds(part.tv_usec);
    }
  }
  return times;
}

Conditions ConditionsMeter::finish(Logger& logger) const {
  Conditions conditions = at_start_;
  const CpuTimes now = cpu_times();
  if (const Seconds all = now.all - before_.all; all >= min_measurable) {
    conditions.other_cpu_share =
        std::max((now.busy - before_.busy - (now.ours - before_.ours)) / all, 0.0);
  }
  if (conditions.is_busy()) {
    logger.warn(
        fmt::format("the machine was busy: other programs took {:.0f}% of the CPUs' time, so the "
                    "results may not hold when it is quiet",
                    100 * conditions.other_cpu_share.value_or(0)));
  }
  return conditions;
}

}  // namespace aiobench
