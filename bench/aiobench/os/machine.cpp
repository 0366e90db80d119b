#include "aiobench/os/machine.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <pageio/pageio.hpp>

#include <fstream>
#include <string>

#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

std::optional<std::string> cpu_model() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return std::nullopt;
}

}  // namespace

Machine describe_machine() {
  utsname system{};
  ::uname(&system);
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  return {.cpu = cpu_model(),
          .cpus = CPU_COUNT(&cpus),
          .architecture = system.machine,
          .memory_bytes = pageio::usable_memory_bytes(),
          .kernel = system.release};
}

}  // namespace aiobench
