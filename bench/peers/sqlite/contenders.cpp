#include "peers/sqlite/contenders.hpp"

#include <fmt/format.h>

#include <string>

#include "aiobench/base/errors.hpp"

namespace peers::sqlite {

Connection Contender::open(const std::filesystem::path& path, std::uint64_t pool_bytes) const {
  std::string all(parameters);
  if (role != Role::stock && pool_bytes != 0) {
    all += fmt::format("&pool={}MiB", (pool_bytes >> 20) + 1);
  }
  Connection connection(path, all);
  // The schema comes before the mapping, whose first fault would read megabytes off the clock.
  connection.execute(
      fmt::format("{}; SELECT count(*) FROM sqlite_master; {}", common_pragmas, pragmas));
  return connection;
}

void load_pageio_vfs() {
  if (sqlite3_vfs_find("pageio") != nullptr) return;
  Connection("memory", "mode=memory").load_extension(PAGEIO_SQLITE_EXTENSION);
}

std::uint64_t pageio_statistic(Connection& connection, std::string_view name) {
  const std::string json = connection.execute("PRAGMA pageio_stats");
  if (json.empty()) return 0;
  const std::size_t colon = json.find(':', json.find(fmt::format("\"{}\"", name)));
  if (colon == std::string::npos) aiobench::fail("pageio_stats has no {}: {}", name, json);
  return std::stoull(json.substr(colon + 1));
}

}  // namespace peers::sqlite
