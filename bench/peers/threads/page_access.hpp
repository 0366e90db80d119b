// The ways to look at a page of a pool. Each returns what `look` makes of the page's bytes.
#pragma once

#include <pageio/pageio.hpp>

#include <cstdint>

namespace peers {

struct Latched {
  template <class Look>
  std::uint64_t operator()(pageio::BlockNumber block, Look look) const {
    const pageio::ReadGuard page = file.read(block).value();
    return look(page.bytes());
  }

  const pageio::File& file;
};

// `look` may be called more than once, and on bytes that are changing.
struct Optimistic {
  template <class Look>
  std::uint64_t operator()(pageio::BlockNumber block, Look look) const {
    constexpr unsigned max_attempts = 8;  // Then it latches, so that writers cannot starve it.
    for (unsigned attempt = 0; attempt < max_attempts; ++attempt) {
      const pageio::OptimisticRead page = file.read_optimistic(block).value();
      const std::uint64_t result = look(page.bytes());
      if (page.validate()) return result;
    }
    return Latched{file}(block, look);
  }

  const pageio::File& file;
};

}  // namespace peers
