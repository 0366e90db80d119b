// Syncs many files at once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>

#include "file/open_file.hpp"

namespace pageio::detail {

struct SyncedFiles {
  std::uint64_t count = 0;  // With those that failed. A stop leaves some out.
  Result<void> outcome{};   // The first failure, in the order of the files.
};

// Up to `at_once` syncs are in flight together.
SyncedFiles sync_files(std::span<const std::shared_ptr<OpenFile>> files, std::uint32_t at_once,
                       const std::stop_token& stop);

}  // namespace pageio::detail
