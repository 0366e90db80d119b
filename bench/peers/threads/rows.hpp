// The targets for hits and misses.
#pragma once

#include <vector>

#include "peers/report.hpp"
#include "peers/threads/bench.hpp"

namespace peers {

std::vector<TargetRow> time_hits(const Bench& bench);

// Logs the methods and the kinds of I/O that this machine lacks, and leaves out their rows.
std::vector<TargetRow> time_misses(const Bench& bench);

}  // namespace peers
