// The file that a run works on.
#pragma once

#include <pageio/pageio.hpp>

#include <cstdint>
#include <filesystem>

namespace aiobench {

struct DataFile {
  std::filesystem::path path;
  std::uint64_t bytes = 0;
  pageio::BlockNumber first_block = 0;  // For checksums.
  bool is_ours = false;
  std::uint64_t number = 0;        // From 1, if the user gave several files.
  std::filesystem::path folder{};  // Where a scratch file lies.
};

}  // namespace aiobench
