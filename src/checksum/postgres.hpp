// PostgreSQL's page checksum, as one loop compiled for each instruction set.
#pragma once

#include <pageio/error.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace pageio::detail {

struct PostgresKernel {
  std::string_view name;
  bool supported;  // By this CPU.
  std::uint16_t (*compute)(std::span<const std::byte> page, BlockNumber block) noexcept;
};

// From the portable one to the fastest.
std::span<const PostgresKernel> postgres_kernels() noexcept;

// Uses the fastest kernel that this CPU supports.
std::uint16_t postgres_checksum(std::span<const std::byte> page, BlockNumber block) noexcept;

}  // namespace pageio::detail
