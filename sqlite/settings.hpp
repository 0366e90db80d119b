// What a database's URI asks of its pool.
#pragma once

#include <pageio/io_options.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace pageio_sqlite {

struct Settings {
  // `name` is as xOpen got it. If a value is not valid, `mistake` says so.
  static Settings of(const char* name, std::string& mistake);

  [[nodiscard]] bool is_default() const {
    return !pool_bytes && method == pageio::Method::automatic && !direct;
  }

  std::optional<std::uint64_t> pool_bytes;  // Without it, the database shares a pool.
  pageio::Method method = pageio::Method::automatic;
  bool direct = false;
};

}  // namespace pageio_sqlite
