// Checks every page of many files, and never writes.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/config/experiment.hpp"

namespace aiobench {

struct Verification {
  struct BadBlock {
    std::string file;
    std::uint64_t block;  // From the start of that file.
    std::string reason;
  };

  [[nodiscard]] bool has_passed() const { return bad_blocks == 0 && problems.empty(); }
  [[nodiscard]] bool is_damaged() const { return bad_blocks > 0 || has_other_damage; }
  [[nodiscard]] ExitStatus exit_status() const {
    if (is_damaged() || files == 0) return failure;
    return has_passed() ? success : not_all_checked;
  }

  // These three count as pg_checksums does.
  std::uint64_t files = 0;
  std::uint64_t blocks = 0;
  std::uint64_t bad_blocks = 0;

  std::vector<BadBlock> bad{};          // The first `max_listed_blocks` of them.
  std::vector<std::string> problems{};  // All else that keeps it from passing.
  bool has_other_damage = false;        // It is among those.
  std::uint64_t zero_blocks = 0;        // They have no checksum.
  std::uint64_t blocks_to_recover = 0;  // Torn ones of a base backup, which are not among the bad.
  std::uint64_t bytes = 0;
  double seconds = 0;
};

inline constexpr std::size_t max_listed_blocks = 100'000;

// It logs each bad block and problem as it finds it. Of the experiment, it takes the first
// configuration's checksum, size of page, method and directness.
Verification verify(std::span<const std::filesystem::path> paths, const Experiment& experiment,
                    std::optional<std::uint64_t> filenode, Logger& logger);

}  // namespace aiobench
