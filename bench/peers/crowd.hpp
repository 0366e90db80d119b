// Times one thread's look-ups beside bulk work, and that work beside them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace peers {

// It makes two files of that size in the folder, and returns a table.
std::string compare_crowds(const std::filesystem::path& folder, std::uint64_t bytes,
                           unsigned rounds);

}  // namespace peers
