// The pages that a trace visits, as blocks of one file.
#pragma once

#include "aiobench/traces/trace.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

struct TracePages {
  BlockList blocks{};
  std::vector<bool> writes{};  // For each of the blocks.
  std::uint64_t last_block = 0;
  bool is_packed = false;
};

// A request visits every page that it touches. The pages of a single file keep their numbers if all
// lie below `file_pages`. Otherwise they are packed: they keep their order, file after file, and
// each gap shrinks to the least that a read does not cross by default. Throws past
// max_trace_visits.
TracePages pages_of(const Trace& trace, std::uint64_t block_bytes, std::uint64_t file_pages);

}  // namespace aiobench
