#pragma once

#include <pageio/pageio.hpp>

#include <cstdint>

namespace kv {

struct Summary {
  std::uint64_t keys = 0;
  std::uint64_t nodes = 0;
  std::uint32_t levels = 0;
};

// Reads the whole tree, and throws at the first fault. Nobody may change the tree meanwhile.
Summary check_tree(const pageio::File& file);

}  // namespace kv
