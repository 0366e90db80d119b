#pragma once

#include <string>

#include "peers/threads/bench.hpp"

namespace peers {

// Times the load of aiobench's `mixed` through pageio, pread and pwrite, and mmap, on 1 to 64
// threads. Returns the tables.
std::string compare_mixed_loads(const Bench& bench);

}  // namespace peers
