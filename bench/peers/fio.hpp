// fio, as the device's limit: io_uring and direct I/O.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "aiobench/os/child.hpp"
#include "peers/trials.hpp"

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

// Writes a log for --read_iolog, of reads of those `blocks` of `file` in `directory`. A block that
// comes again is read once, as it is by a pool. Returns the flags that replay it.
aiobench::Command replay_with_fio(const std::filesystem::path& directory, const std::string& file,
                                  std::span<const std::uint64_t> blocks, std::size_t block_bytes);

// Runs it in `directory` with `flags` added. Gives the cost of all its reads or writes.
Cost time_fio(const std::filesystem::path& directory, int depth, const aiobench::Command& flags);

}  // namespace peers
