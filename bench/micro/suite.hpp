// What the benchmarks of whole workloads share. The table of features is in bench/features.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>

#include "aiobench/measure/data_file.hpp"

namespace micro {

inline constexpr std::uint64_t page_bytes = 8192;

// aiobench's data file, made at the first call.
const aiobench::DataFile& data_file();

void register_checksums();
void register_lookups();
void register_scans();
void register_tree();

inline void count_pages(benchmark::State& state, std::uint64_t pages,
                        std::uint64_t bytes_each = page_bytes) {
  state.SetItemsProcessed(static_cast<std::int64_t>(pages));
  state.SetBytesProcessed(static_cast<std::int64_t>(pages * bytes_each));
}

inline std::uint64_t iterations(const benchmark::State& state) {
  return static_cast<std::uint64_t>(state.iterations());
}

}  // namespace micro
