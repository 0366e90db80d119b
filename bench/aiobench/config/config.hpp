// One point of a sweep: a value for each parameter.
#pragma once

#include <pageio/pageio.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

namespace aiobench {

class Workload;

// The first that is registered.
const Workload* default_workload();

enum class Cache : std::uint8_t { cold, os, warm, asis };

// How keys are laid out over the table's rows.
struct Dataset {
  enum class Shape : std::uint8_t { uniform, linear, cyclic };

  Shape shape = Shape::uniform;
  int noise_percent = 0;

  friend auto operator<=>(const Dataset&, const Dataset&) = default;
};

struct Config {
  pageio::Method method = pageio::Method::sync;
  std::optional<std::uint32_t> workers{};         // Unset: auto.
  const Workload* workload = default_workload();  // Never null.
  Cache cache = Cache::asis;
  Dataset dataset{};
  double selectivity = 0.01;
  std::optional<std::uint32_t> io_concurrency{};  // Unset: auto.
  std::uint64_t combine_limit_bytes = pageio::StreamOptions().combine_limit_bytes;
  std::uint64_t max_gap_bytes = pageio::StreamOptions().max_gap_bytes;
  bool ordered = true;
  std::uint64_t block_bytes = 8192;
  std::optional<std::uint64_t> pool_bytes{};  // Unset: enough for the scan.
  bool direct = false;
  pageio::Checksum::Algorithm checksum = pageio::Checksum::Algorithm::crc32c;
  std::uint32_t clients = 1;
  std::chrono::nanoseconds work{};
  bool like_pg18 = false;
  bool background_writer = false;
  std::uint32_t blocks = 8192;
  std::uint32_t stop_after = 0;  // 0: it takes all its blocks.
  std::uint32_t tapes = 64;
  std::optional<std::uint32_t> prealloc_blocks{};  // Unset: it doubles.
  std::uint64_t work_mem_bytes = std::uint64_t{32} << 20;
  std::chrono::nanoseconds duration = std::chrono::seconds(5);
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  double write_ratio = 0.1;
  double skew = 0.99;
  std::chrono::nanoseconds checkpoint_every{};    // 0: never.
  std::uint64_t checkpoint_bytes_per_second = 0;  // 0: no limit.
  bool repairs_torn_pages = false;
  bool syncs_commits = false;

  // These two are no parameters.
  bool is_baseline = false;     // Nobody asked for it, and only the table shows it.
  bool parallel_query = false;  // A real PostgreSQL may use it.
};

// The most requests that one client may have in flight.
inline std::uint32_t queue_depth(const Config& config) {
  return std::max(config.io_concurrency.value_or(pageio::StreamOptions().io_concurrency), 1U);
}

inline pageio::Checksum checksum_of(const Config& config) {
  using pageio::Checksum;
  if (config.checksum == Checksum::Algorithm::postgres) return Checksum::postgres();
  return config.checksum == Checksum::Algorithm::crc32c ? Checksum::crc32c(0) : Checksum::none();
}

// The pages that aiobench makes do not have PostgreSQL's header.
inline pageio::Checksum checksum_of_our_pages(const Config& config) {
  const pageio::Checksum checksum = checksum_of(config);
  return checksum == pageio::Checksum::postgres() ? pageio::Checksum::postgres_any_page()
                                                  : checksum;
}

}  // namespace aiobench
