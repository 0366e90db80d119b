// The targets for scans: how close they come to the device's limit, and at what cost in CPU time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace peers {

struct ScanSettings {
  std::filesystem::path directory;  // The caller removes what is left in it.
  std::uint64_t file_bytes = 0;
  unsigned rounds = 0;
  std::vector<std::string> groups{};  // Those to time. Empty means all.
};

std::vector<std::string> scan_group_names();

// Returns the table.
std::string compare_scans(const ScanSettings& settings);

}  // namespace peers
