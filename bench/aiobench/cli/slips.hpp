// Mistakes on the command line that would otherwise pass in silence, or be hard to find.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "aiobench/base/logger.hpp"
#include "aiobench/cli/flags.hpp"

namespace aiobench {

// The one of `flags` that was probably meant by an unknown one, or nothing.
std::string nearest_flag(std::string_view typed, std::span<const std::string> flags);

// For a bare number after one of PostgreSQL's names, where it would count pages or kB. `words` are
// as typed.
void warn_of_bare_numbers(std::span<const std::string> words, Logger& logger);

// For flags that change none of the configurations, and for settings that PostgreSQL would not
// take.
void warn_of_idle_flags(const Flags& flags, std::span<const Config> configs, Logger& logger);
void warn_of_postgres_limits(std::span<const Config> configs, Logger& logger);

}  // namespace aiobench
