// fio, as the device's limit: io_uring and direct I/O.
#pragma once

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <string>

#include "aiobench/measure/timing.hpp"
#include "aiobench/os/child.hpp"

namespace peers {

struct FioSettings {
  [[nodiscard]] std::string name() const {
    return fmt::format("fio, {}k x {}; 8k x {}", sequential_kib, sequential_depth, random_depth);
  }

  int sequential_kib;
  int sequential_depth;
  int random_depth;
};

inline constexpr std::array<FioSettings, 3> fio_settings{
    {{128, 256, 256}, {256, 64, 128}, {1024, 32, 512}}};

// Runs it in `directory` with `flags` added. Gives the time of its reads or of its writes.
aiobench::Seconds time_fio(const std::filesystem::path& directory, int depth,
                           const aiobench::Command& flags);

}  // namespace peers
