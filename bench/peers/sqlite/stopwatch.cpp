#include "peers/sqlite/stopwatch.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

namespace peers::sqlite {
namespace {

using aiobench::Seconds;

// Not all kernels have /proc/self/task/*/children, so this asks each process for its parent.
bool is_our_child(const std::filesystem::path& process) {
  std::string line;  // "id (name) state parent ..."
  std::getline(std::ifstream(process / "stat"), line);
  const std::size_t name_end = line.rfind(") ");
  return name_end != std::string::npos && std::stoi(line.substr(name_end + 4)) == ::getpid();
}

// Of those that run, and those that have ended.
Seconds cpu_time_of_children() {
  rusage ended{};
  ::getrusage(RUSAGE_CHILDREN, &ended);
  Seconds total{};
  for (const timeval& time : {ended.ru_utime, ended.ru_stime}) {
    total += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  }
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    pid_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    clockid_t clock{};
    if (id > 0 && is_our_child(entry.path()) && ::clock_getcpuclockid(id, &clock) == 0) {
      total += aiobench::cpu_time(clock);
    }
  }
  return total;
}

}  // namespace

Cost cost_with_workers(const std::function<void()>& work) {
  const Seconds before = cpu_time_of_children();
  Cost cost = cost_of(work);
  cost.cpu_ns += 1e9 * (cpu_time_of_children() - before).count();
  return cost;
}

}  // namespace peers::sqlite
