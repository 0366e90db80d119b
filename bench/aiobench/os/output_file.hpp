// The file that --output names. Failures throw.
#pragma once

#include <filesystem>
#include <string>

namespace aiobench {

// Call it before the runs, so that their results are not lost. It leaves an old file as it is.
void check_writable(const std::filesystem::path& output);

// An empty path is standard output.
void write_output(const std::filesystem::path& output, const std::string& text);

}  // namespace aiobench
