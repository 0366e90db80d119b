#include "aiobench/os/output_file.hpp"

#include <fstream>
#include <iostream>

#include "aiobench/base/errors.hpp"

namespace aiobench {

void check_writable(const std::filesystem::path& output) {
  if (output.empty()) return;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(output));
  if (!std::ofstream(output, std::ios::app)) fail_with_errno(output, "write");
  if (!existed) std::filesystem::remove(output);
}

void write_output(const std::filesystem::path& output, const std::string& text) {
  std::ofstream file;
  if (!output.empty()) file.open(output);
  std::ostream& out = output.empty() ? std::cout : file;
  if (!(out << text << std::flush))
    fail_with_errno(output.empty() ? "standard output" : output, "write");
}

}  // namespace aiobench
