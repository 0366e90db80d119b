// Page checksums. docs/reference/formats.md specifies the stored formats.
#pragma once

#include <pageio/error.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace pageio {

// Says how a file's pages are protected. It is plain data, because a worker process cannot call
// the host's functions. An all-zero page is valid under every algorithm: it was never written. No
// checksum inside a page can reveal a lost write.
class PAGEIO_API Checksum {
 public:
  enum class Algorithm : std::uint32_t { none, crc32c, postgres, postgres_any_page };

  constexpr Checksum() = default;

  static constexpr Checksum none() { return {}; }

  // Four bytes at `offset` cover the rest of the page, the block number and `salt` (an engine's
  // file id, say), so that a misplaced page fails too.
  static constexpr Checksum crc32c(std::uint32_t offset, std::uint64_t salt = 0) {
    return {Algorithm::crc32c, offset, salt};
  }

  // PostgreSQL's data checksum: two bytes at offset 8. As for the server, a page whose `pd_upper`,
  // at offset 14, is 0 gets none, and is valid only if it is all zeros. A pool does not write any
  // other such page, which nobody could read back, and fails with invalid_argument.
  static constexpr Checksum postgres() { return {Algorithm::postgres, 8, 0}; }

  // The same sum, for pages that do not have PostgreSQL's header.
  static constexpr Checksum postgres_any_page() { return {Algorithm::postgres_any_page, 8, 0}; }

  friend constexpr bool operator==(const Checksum&, const Checksum&) = default;

  [[nodiscard]] constexpr Algorithm algorithm() const { return algorithm_; }
  [[nodiscard]] constexpr std::uint32_t offset() const { return offset_; }
  [[nodiscard]] constexpr std::uint64_t salt() const { return salt_; }

  // The bytes at `offset()` that belong to the checksum and not to the engine.
  [[nodiscard]] constexpr std::uint32_t field_bytes() const {
    if (algorithm_ == Algorithm::none) return 0;
    return algorithm_ == Algorithm::crc32c ? 4 : 2;
  }

  // The pool calls these two itself; they are for tools that handle pages outside a pool. `page`
  // must be a whole page that contains the field. Thread-safe.
  void stamp(std::span<std::byte> page, BlockNumber block) const noexcept;
  [[nodiscard]] bool verify(std::span<const std::byte> page, BlockNumber block) const noexcept;

 private:
  constexpr Checksum(Algorithm algorithm, std::uint32_t offset, std::uint64_t salt)
      : algorithm_(algorithm), offset_(offset), salt_(salt) {}

  Algorithm algorithm_ = Algorithm::none;
  std::uint32_t offset_ = 0;
  std::uint64_t salt_ = 0;
};

}  // namespace pageio
