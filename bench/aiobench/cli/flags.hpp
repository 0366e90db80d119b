// The command line, as the text that was typed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/config/sweep.hpp"

namespace aiobench {

struct Flags {
  // Gives nothing after it has printed the help or the version. Throws UsageError.
  static std::optional<Flags> parse(int argc, const char* const* argv, Logger& logger);

  [[nodiscard]] bool has(std::string_view key) const { return given.contains(key); }
  [[nodiscard]] std::string text(const std::string& key, const std::string& usual = {}) const {
    return has(key) ? given.at(key) : usual;
  }
  [[noreturn]] void reject(const std::string& key, std::string_view valid) const {
    fail<UsageError>("{}: '{}' is not valid: use {}", flag_of(key), text(key), valid);
  }

  std::string subcommand;  // Or empty.
  std::vector<std::string> operands;
  Sweep given;                                              // The last value of each flag.
  std::map<std::string, std::vector<std::string>> repeats;  // All of them.
  bool quick = false;
  bool fails_on_regression = false;
};

}  // namespace aiobench
