// The way down to a leaf, found without a latch. Every search reads the root and the nodes near it,
// and this writes to no cache line of theirs, so any number of threads can go through at once.
#pragma once

#include <pageio/pageio.hpp>

#include <string_view>

namespace kv {

// It is the right leaf for as long as it validates. Empty if a node on the way was changed or
// evicted meanwhile.
pageio::OptimisticRead route_to(const pageio::File& file, std::string_view key);

}  // namespace kv
