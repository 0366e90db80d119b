// What a reader needs to know to compare results from two machines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace aiobench {

struct Machine {
  std::optional<std::string> cpu;
  int cpus;  // That this process may use.
  std::string architecture;
  std::uint64_t memory_bytes;
  std::string kernel;
};

Machine describe_machine();

}  // namespace aiobench
