// pageio-sim: runs seeds of the thread simulation, and prints the digest of each schedule.
#include <getopt.h>
#include <sched.h>

#include <array>
#include <iomanip>
#include <iostream>
#include <limits>

#include "sim/scenarios.hpp"
#include "support/numbers.hpp"

namespace {

// Only one thread runs at a time, and passing the turn to another CPU takes several times as long.
void stay_on_this_cpu() {
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
  ::sched_setaffinity(0, sizeof one, &one);
}

}  // namespace

int main(int argc, char** argv) try {
  std::uint64_t first = 1;
  std::uint64_t count = 1;
  const std::array<option, 3> flags{
      {{"seed", required_argument, nullptr, 's'}, {"seeds", required_argument, nullptr, 'n'}, {}}};
  bool is_valid = true;
  for (int flag = 0; (flag = ::getopt_long(argc, argv, "", flags.data(), nullptr)) != -1;) {
    is_valid &= flag != '?' && pageio::test::parse_number(optarg, flag == 's' ? first : count);
  }
  if (!is_valid || optind < argc || count == 0 ||
      count - 1 > std::numeric_limits<std::uint64_t>::max() - first) {
    std::cerr << "usage: pageio-sim [--seed=1] [--seeds=1]\n"
                 "It runs that many seeds, from the given one on. Both are whole numbers, there is "
                 "at least one seed, and the last is below 2^64.\n";
    return 2;
  }

  stay_on_this_cpu();
  for (std::uint64_t i = 0; i < count; ++i) {
    const pageio::sim::SeedOutcome outcome = pageio::sim::run_seed(first + i);
    std::cout << "seed " << first + i << " digest " << std::hex << std::setfill('0')
              << std::setw(16) << outcome.digest << std::dec << " (" << outcome.scenario << ", "
              << outcome.threads << " threads, " << outcome.steps << " steps, " << outcome.kills
              << " kills)\n"
              << std::flush;  // A failure ends the process at once.
  }
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "pageio-sim: " << failure.what() << '\n';
  return 1;
}
