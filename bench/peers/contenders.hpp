// Those who are timed side by side.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "aiobench/postgres/cluster.hpp"
#include "peers/trials.hpp"

namespace peers {

using aiobench::PlanNode;
using aiobench::Postgres;

inline constexpr std::size_t page_bytes = 8192;
inline constexpr std::array scans{PlanNode::seq_scan, PlanNode::bitmap_scan, PlanNode::index_scan};

enum class Family : std::uint8_t { postgres, postgres_warm, pageio, pageio_direct, fio, plain };

using Times = std::vector<Cost>;  // One for each task.

struct Contender {
  Family family;
  std::string name;
  std::function<Times()> run_round;
  bool is_default = false;
};

// They take turns. Returns the report.
std::string race(std::span<const Contender> contenders, std::span<const char* const> tasks,
                 unsigned rounds);

// These keep their own files in `directory`. Readers do the `scans`, and refer to `postgres`.
std::vector<Contender> make_readers(Postgres& postgres, const std::filesystem::path& directory);
std::vector<Contender> make_writers(const std::filesystem::path& directory, std::uint64_t pages);

// Each checks the stopped cluster in `directory` twice running, cold both times. `second_of_two`
// says why the times differ.
std::vector<Contender> make_verifiers(const Postgres& postgres,
                                      const std::filesystem::path& directory);

}  // namespace peers
