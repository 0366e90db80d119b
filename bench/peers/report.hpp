#pragma once

#include <span>
#include <string>

#include "peers/contenders.hpp"

namespace peers {

// Every contender's median and spread for each task, then the ratios that matter.
std::string format_report(std::span<const Contender> contenders,
                          std::span<const char* const> tasks);

}  // namespace peers
