// The tests that every IoMethod must pass, the built-in ones too. Link pageio::testing.
#pragma once

#include <pageio/io_options.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace pageio {

struct ConformanceOptions {
  IoOptions io{};  // A method of your own goes in `method_factory`, which is called several times.
  std::filesystem::path directory = ".";  // Where it makes, and removes, a folder of a few MiB.
  bool direct = false;
};

// Returns a line for each rule that the method broke, or that could not be checked. It takes about
// a second and starts threads. A method that loses a request makes it hang, so set a time-out.
std::vector<std::string> check_conformance(const ConformanceOptions& options);

}  // namespace pageio
