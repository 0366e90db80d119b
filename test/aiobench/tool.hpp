#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "support/shell.hpp"

namespace pageio::test {

inline nlohmann::json results_of(const Exit& exit) {
  return nlohmann::json::parse(exit.out).at("results");
}

class Tool : public Shell {
 protected:
  [[nodiscard]] Exit aiobench(const std::string& flags) const {
    return shell("'" AIOBENCH "' " + flags);
  }
};

}  // namespace pageio::test
