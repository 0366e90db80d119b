// A throwaway PostgreSQL 18 cluster with one table, reached through a private Unix socket.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "aiobench/measure/timing.hpp"
#include "aiobench/os/child.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

struct pg_conn;

namespace aiobench {

using Settings = std::vector<std::string>;  // Each is name=value.

// How the executor reads the table.
enum class PlanNode : std::uint8_t { seq_scan, bitmap_scan, index_scan };

class Postgres {
 public:
  static constexpr std::uint64_t page_bytes = 8192;

  struct DoesNotStart : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  // Makes a table of `pages` pages, of 18 rows each with a uniform key, in the empty `directory`.
  // As root, it runs the server as nobody. It removes the PG variables from the environment.
  Postgres(const std::filesystem::path& installation, std::filesystem::path directory,
           std::uint64_t pages);

  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const std::filesystem::path& table_file() const { return table_file_; }

  // Nothing if the server has no such setting.
  [[nodiscard]] std::optional<std::string> default_of(const std::string& setting) const;
  [[nodiscard]] bool had_huge_pages() const { return had_huge_pages_; }

  // The page of each row that the 1% query matches, in key order.
  [[nodiscard]] const BlockList& matches() const { return matches_; }

  // Starts the server, and touches its buffers so that no scan pays for their first use. Its
  // processes stay until `stop`. Throws DoesNotStart.
  void start(const Settings& settings, std::uint32_t clients = 1);
  void stop();

  // Takes the table out of the buffers and the page cache. Its index is left warm, because the
  // other contenders are given their blocks.
  void make_cold();

  // The executor's time for the 1% query, and the CPU time of all the server's processes. Each
  // client queries other keys at the same time, and the slowest counts.
  struct Timing {
    Seconds wall;
    Seconds cpu;
  };
  Timing time(PlanNode scan);

  // How to run one of its programs on the cluster, whose folder is "data".
  [[nodiscard]] Command command(const std::string& program, Command arguments) const;

 private:
  using Session = std::unique_ptr<pg_conn, void (*)(pg_conn*)>;

  [[nodiscard]] Command as_server(const Command& arguments) const;
  [[nodiscard]] Seconds cpu_time() const;
  void connect(const Settings& settings, std::uint32_t clients);
  std::vector<std::string> query(const std::string& sql);

  std::filesystem::path programs_;
  std::filesystem::path directory_;
  std::string version_;
  std::map<std::string, std::string> defaults_;
  std::filesystem::path table_file_;
  bool had_huge_pages_ = false;
  BlockList matches_;
  std::optional<Child> server_;
  std::vector<Session> sessions_;
};

}  // namespace aiobench
