// What a database's URI asks of its pool.
#pragma once

#include <pageio/pageio.h>

#include <array>
#include <cstdint>
#include <optional>

namespace pageio_sqlite {

// In the order of PAGEIO_METHOD_.
inline constexpr std::array method_names{"automatic", "sync", "worker", "io_uring"};

struct Settings {
  // `name` is as xOpen got it. A value that is not valid gives nothing, and is logged.
  static std::optional<Settings> of(const char* name);

  std::uint64_t pool_bytes = std::uint64_t{64} << 20;
  std::uint32_t method = PAGEIO_METHOD_AUTOMATIC;
  bool direct = false;
};

}  // namespace pageio_sqlite
