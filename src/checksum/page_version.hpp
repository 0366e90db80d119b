// Describes a version of a page by a sum of each sector. A page that a crash has torn is made of
// sectors of two or more versions, which a sum of the whole page could not tell from a stranger's.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "checksum/checksum.hpp"

namespace pageio::detail {

inline constexpr std::size_t sector_bytes = 512;  // What no disk tears.

inline void sum_sectors(std::span<const std::byte> page, std::span<std::uint32_t> sums) noexcept {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] =
        static_cast<std::uint32_t>(fingerprint_of(page.subspan(i * sector_bytes, sector_bytes)));
  }
}

// A view of `words_for(page_bytes)` words.
class PageVersion {
 public:
  enum class Kind : std::uint8_t { unknown, zeros, summed };

  static constexpr std::size_t words_for(std::size_t page_bytes) {
    return 1 + (page_bytes / sector_bytes);
  }

  PageVersion() = default;
  // The nth in an array of them.
  PageVersion(std::span<std::uint32_t> all, std::size_t n, std::size_t page_bytes)
      : words_(all.subspan(n * words_for(page_bytes), words_for(page_bytes))) {}

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(words_[0]); }
  [[nodiscard]] std::span<std::uint32_t> sums() const { return words_.subspan(1); }

  void set(Kind kind) const { words_[0] = static_cast<std::uint32_t>(kind); }
  void set(PageVersion other) const { std::ranges::copy(other.words_, words_.begin()); }
  void set(std::span<const std::byte> page) const {
    set(is_all_zero(page) ? Kind::zeros : Kind::summed);
    sum_sectors(page, sums());
  }

 private:
  std::span<std::uint32_t> words_;
};

}  // namespace pageio::detail
