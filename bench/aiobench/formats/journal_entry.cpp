#include "aiobench/formats/journal_entry.hpp"

#include "aiobench/formats/json_record.hpp"

namespace aiobench {

std::string format_entry(const SizeEntry& entry) { return Json{{"size", entry.size_bytes}}.dump(); }

std::string format_entry(const RunEntry& entry) {
  return Json{
      {"index", entry.index}, {"pool", entry.pool_bytes}, {"figures", json_of(entry.metrics)}}
      .dump();
}

std::optional<JournalEntry> parse_entry(const std::string& line) {
  const ParsedJson entry = ParsedJson::parse(line, nullptr, /*allow_exceptions=*/false);
  if (entry.contains("size")) return SizeEntry{entry.at("size")};
  if (!entry.contains("index")) return std::nullopt;
  return RunEntry{entry.at("index"), entry.at("pool"), metrics_in(entry.at("figures"))};
}

std::string format_config(const Config& config) { return json_of(config).dump(); }

}  // namespace aiobench
