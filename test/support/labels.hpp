// Pages that say which they are, so that a model needs only a version number for each.
#pragma once

#include <pageio/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>

namespace pageio::test {

inline void require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(rule);
}

struct PageName {
  std::uint64_t table;
  BlockNumber block;

  friend auto operator<=>(const PageName&, const PageName&) = default;
};

// It stands in every sector of a page, after the checksum's place. All else is zero.
struct Label {
  static constexpr std::size_t offset = 8;
  static constexpr std::size_t sector_bytes = 512;

  static Label in(std::span<const std::byte> sector) {
    Label label;
    std::memcpy(&label, &sector[offset], sizeof label);
    return label;
  }

  void write_to(std::span<std::byte> page) const {
    for (std::size_t at = 0; at < page.size(); at += sector_bytes) {
      std::memcpy(&page[at + offset], this, sizeof *this);
    }
  }

  void require_in(std::span<const std::byte> page) const {
    std::array<std::byte, sector_bytes> sector{};
    if (version != 0) write_to(sector);
    for (std::size_t at = 0; at < page.size(); at += sector_bytes) {
      const std::size_t skip = at == 0 ? 4 : 0;
      if (std::memcmp(&page[at + skip], &sector[skip], sector_bytes - skip) == 0) continue;
      throw std::logic_error("found " + in(page.subspan(at)).describe() + " for " + describe());
    }
  }

  [[nodiscard]] std::string describe() const {
    return "file " + std::to_string(table) + " block " + std::to_string(block) + " version " +
           std::to_string(version);
  }

  std::uint64_t table = 0;
  BlockNumber block = 0;
  std::uint64_t version = 0;  // Which is also the LSN of the change. 0 is a page of zeros.
};

}  // namespace pageio::test
