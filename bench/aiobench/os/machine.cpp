#include "aiobench/os/machine.hpp"

#include <nlohmann/json.hpp>
#include <sched.h>
#include <sys/utsname.h>

#include <fstream>
#include <string>

#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

Json cpu_model() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return trim(line.substr(line.find(':') + 1));
  }
  return {};
}

}  // namespace

Json describe_machine() {
  utsname system{};
  ::uname(&system);
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  return {{"cpu", cpu_model()},
          {"cpus", CPU_COUNT(&cpus)},
          {"architecture", system.machine},
          {"memory_bytes", pageio::usable_memory_bytes()},
          {"kernel", system.release},
          {"pageio", PAGEIO_VERSION}};
}

}  // namespace aiobench
