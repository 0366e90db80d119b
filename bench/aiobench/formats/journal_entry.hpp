// The lines of a study's journal, each of which is a JSON object.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "aiobench/config/config.hpp"
#include "aiobench/results/metrics.hpp"

namespace aiobench {

// The size of the data that a study chose for itself.
struct SizeEntry {
  std::uint64_t size_bytes;
};

// A run that finished.
struct RunEntry {
  std::size_t index;  // Of its configuration.
  std::uint64_t pool_bytes;
  Metrics metrics;
};

using JournalEntry = std::variant<SizeEntry, RunEntry>;

std::string format_entry(const SizeEntry& entry);
std::string format_entry(const RunEntry& entry);

// Gives nothing for a line that is no entry, such as one that was cut short. Throws at an entry
// whose contents are not valid.
std::optional<JournalEntry> parse_entry(const std::string& line);

// A text that differs between any two configurations. A journal's name is a hash of these.
std::string format_config(const Config& config);

}  // namespace aiobench
