// The targets for the SQLite VFS: how it compares with stock SQLite, plain and with mmap.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace peers::sqlite {

inline constexpr std::uint64_t default_database_bytes = std::uint64_t{700} << 20;

struct Settings {
  std::filesystem::path databases;  // Those that are in this folder already are used again.
  std::filesystem::path scratch;    // The caller removes what is left in it.
  std::uint64_t database_bytes = 0;
  unsigned rounds = 0;
  // Names of workloads, databases and contenders. Of a kind of which none is named, all take part.
  std::vector<std::string> only{};
};

// All that Settings::only may hold.
std::vector<std::string> names();

// Prints the figures as they come, and then the targets. Throws if contenders' results differ.
void compare(const Settings& settings);

}  // namespace peers::sqlite
