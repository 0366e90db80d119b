// The misses of a trace, against the size of the pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace aiobench {

struct MissCurve {
  struct Size {
    std::uint64_t frames = 0;
    std::uint64_t misses = 0;        // Under pageio's replacement.
    std::uint64_t clock_misses = 0;  // Under PostgreSQL's.
  };

  [[nodiscard]] double ratio_of(std::uint64_t misses) const {
    return static_cast<double>(misses) / static_cast<double>(visits);
  }

  // The first size from which no pool, however large, lowers pageio's miss ratio by one point of a
  // hundred. A page's first visit misses in any pool.
  [[nodiscard]] std::optional<Size> enough() const {
    const auto found = std::ranges::find_if(sizes, [&](const Size& size) {
      return 100 * size.misses < (100 * different_pages) + visits;
    });
    return found == sizes.end() ? std::nullopt : std::optional(*found);
  }

  std::uint64_t block_bytes = 0;
  std::uint64_t visits = 0;
  std::uint64_t different_pages = 0;  // The working set.
  std::vector<Size> sizes{};          // Ascending.
};

}  // namespace aiobench
