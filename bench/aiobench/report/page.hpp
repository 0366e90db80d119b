// A report: one HTML page that needs nothing else.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace aiobench {

std::string make_page(std::span<const std::filesystem::path> result_files);

}  // namespace aiobench
