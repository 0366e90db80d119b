#include "checksum/postgres.hpp"

#include <pageio/checksum.hpp>

#include <array>
#include <cstring>

namespace pageio::detail {
namespace {

constexpr std::size_t columns = 32;
using Row = std::array<std::uint32_t, columns>;

constexpr Row initial_state = {
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756};

// The columns are independent, which is what lets the compiler use vectors.
[[gnu::always_inline]] inline void mix(Row& state, const std::byte* row) {
  for (std::size_t column = 0; column < columns; ++column) {
    std::uint32_t word = 0;
    std::memcpy(&word, row + (column * sizeof word), sizeof word);
    const std::uint32_t mixed = state[column] ^ word;
    state[column] = (mixed * 16777619U) ^ (mixed >> 17);
  }
}

[[gnu::always_inline]] inline std::uint16_t compute(std::span<const std::byte> page,
                                                    BlockNumber block) {
  constexpr Checksum format = Checksum::postgres();
  Row state = initial_state;

  // The field counts as zero. Others may be reading the page, so it is cleared in a copy.
  std::array<std::byte, sizeof(Row)> row{};
  std::memcpy(row.data(), page.data(), row.size());
  std::memset(&row[format.offset()], 0, format.field_bytes());
  mix(state, row.data());

  for (std::size_t at = sizeof(Row); at < page.size(); at += sizeof(Row)) mix(state, &page[at]);

  row = {};
  mix(state, row.data());
  mix(state, row.data());

  auto folded = static_cast<std::uint32_t>(block);
  for (const std::uint32_t column : state) folded ^= column;
  return static_cast<std::uint16_t>((folded % 65535) + 1);
}

std::uint16_t portable(std::span<const std::byte> page, BlockNumber block) noexcept {
  return compute(page, block);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] std::uint16_t avx2(std::span<const std::byte> page,
                                           BlockNumber block) noexcept {
  return compute(page, block);
}

[[gnu::target("avx512f")]] std::uint16_t avx512(std::span<const std::byte> page,
                                                BlockNumber block) noexcept {
  return compute(page, block);
}
#endif

}  // namespace

std::span<const PostgresKernel> postgres_kernels() noexcept {
  static const std::array kernels{
      PostgresKernel{"portable", true, portable},
#if defined(__x86_64__)
      PostgresKernel{"avx2", __builtin_cpu_supports("avx2") != 0, avx2},
      PostgresKernel{"avx512", __builtin_cpu_supports("avx512f") != 0, avx512},
#endif
  };
  return kernels;
}

std::uint16_t postgres_checksum(std::span<const std::byte> page, BlockNumber block) noexcept {
  static const auto fastest = [] {
    auto best = portable;
    for (const PostgresKernel& kernel : postgres_kernels()) {
      if (kernel.supported) best = kernel.compute;
    }
    return best;
  }();
  return fastest(page, block);
}

}  // namespace pageio::detail
