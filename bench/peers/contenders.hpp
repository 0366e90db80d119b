// Everybody who reads the same blocks of PostgreSQL's table.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "aiobench/measure.hpp"
#include "peers/postgres.hpp"

namespace peers {

inline constexpr std::array scans{aiobench::Scan::seq, aiobench::Scan::bitmap,
                                  aiobench::Scan::index};

enum class Family : std::uint8_t { postgres, postgres_warm, pageio, pageio_direct, fio, plain };

using Times = std::array<aiobench::Seconds, scans.size()>;

struct Contender {
  Family family;
  std::string name;
  std::function<Times()> run_round;
  bool is_default = false;
  std::vector<Times> rounds{};
};

// They refer to `postgres`, and keep their own files in `directory`.
std::vector<Contender> make_contenders(Postgres& postgres, const std::filesystem::path& directory);

}  // namespace peers
