// The ways of opening a database that are compared.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "peers/sqlite/connection.hpp"

namespace peers::sqlite {

// Those that are `judged` must meet the targets, against the better of those that are `stock`.
enum class Role : std::uint8_t { stock, judged, control };

struct Contender {
  // With `pool_bytes` in place of the default, unless that is 0. The schema has been read.
  [[nodiscard]] Connection open(const std::filesystem::path& path,
                                std::uint64_t pool_bytes = 0) const;

  std::string_view name;
  std::string_view meaning;
  Role role;
  std::string_view parameters{};
  std::string_view pragmas{};
};

inline constexpr std::array contenders{
    Contender{"stock", "stock SQLite", Role::stock},
    Contender{"mmap", "stock SQLite, with all of the file mapped", Role::stock, "",
              "PRAGMA mmap_size = 1099511627776"},
    Contender{"pageio", "pageio's VFS, with its defaults", Role::judged, "vfs=pageio"},
    Contender{"direct", "pageio's VFS, with io_uring and direct I/O", Role::judged,
              "vfs=pageio&method=io_uring&direct=1"},
    Contender{"fadvise", "the control: pageio's VFS, whose sync method only advises the kernel",
              Role::control, "vfs=pageio&method=sync&direct=0"},
};

// All get these. Exclusive locking spares stock SQLite the system calls that pageio's VFS saves by
// owning the database. The cache is of SQLite's default size, so that reads reach the VFS.
inline constexpr std::string_view common_pragmas =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -2000; PRAGMA secure_delete = OFF";

// Call it before a contender that is not stock opens anything.
void load_pageio_vfs();

// One of the integers of PRAGMA pageio_stats, or 0 under the stock VFS.
std::uint64_t pageio_statistic(Connection& connection, std::string_view name);

}  // namespace peers::sqlite
