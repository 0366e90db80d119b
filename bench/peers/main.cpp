// Times PostgreSQL 18, pageio, fio and plain loops on the same blocks of the same file.
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/logger.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/workspace.hpp"
#include "peers/contenders.hpp"
#include "peers/crowd.hpp"
#include "peers/scans/comparison.hpp"
#include "peers/sqlite/comparison.hpp"
#include "peers/threads/comparison.hpp"

namespace peers {
namespace {

namespace fs = std::filesystem;

using aiobench::Workspace;

void compare_writes(const fs::path& directory, std::uint64_t bytes, unsigned rounds) {
  const Workspace workspace(directory);
  const std::vector<Contender> writers = make_writers(workspace.path, bytes / page_bytes);
  fmt::print("A load of {} MiB; then {} scattered pages. Both with a sync. {} rounds\n\n{}",
             bytes >> 20, bytes / page_bytes / 8, rounds,
             race(writers, std::array{"load", "scattered"}, rounds));
}

void compare_with_postgres(const fs::path& installation, const fs::path& directory,
                           std::uint64_t bytes, unsigned rounds) {
  const aiobench::Logger logger;
  const Workspace workspace(directory);
  logger.progress("making the table");
  Postgres postgres(installation, workspace.path, bytes / page_bytes);
  const std::vector<Contender> contenders = make_readers(postgres, workspace.path);
  fmt::print("PostgreSQL {}, a table of {} MiB, {} rows match, {} rounds\n\n{}", postgres.version(),
             bytes >> 20, postgres.matches().size(), rounds,
             race(contenders, std::array{"seq", "bitmap", "index"}, rounds));
  fmt::print(R"(
PostgreSQL's times include its executor, which its warm time shows. Its JIT is off, and so
is parallel query, except in the row that names it. It {} huge pages, which it gets only
from vm.nr_hugepages. fio neither verifies nor touches the pages. The target for the index
scan is 7 times PostgreSQL's best, or 0.95 times fio's.

)",
             postgres.had_huge_pages() ? "had" : "had no");
  (void)std::fflush(stdout);
}

void compare_verifiers(const fs::path& installation, const fs::path& directory, std::uint64_t bytes,
                       unsigned rounds) {
  const Workspace workspace(directory);
  const Postgres postgres(installation, workspace.path, bytes / page_bytes);
  const std::vector<Contender> verifiers = make_verifiers(postgres, workspace.path);
  fmt::print(
      "A cold cluster of PostgreSQL {}, with a table of {} MiB and its index. {} rounds\n\n{}",
      postgres.version(), bytes >> 20, rounds,
      race(verifiers, std::array{"first run", "second run"}, rounds));
}

#ifdef PAGEIO_PEERS_SQLITE
std::vector<std::string> sqlite_names() { return sqlite::names(); }

void compare_sqlite(const fs::path& directory, bool keep, std::uint64_t bytes, unsigned rounds,
                    const std::vector<std::string>& only) {
  const Workspace workspace(directory);
  const fs::path databases = keep ? directory / "pageio-peers-sqlite" : workspace.path;
  fs::create_directory(databases);
  sqlite::compare({databases, workspace.path, bytes, rounds, only});
}
#else
std::vector<std::string> sqlite_names() { return {}; }

void compare_sqlite(const auto&... /*settings*/) {
  aiobench::fail("it was built without SQLite: install libsqlite3-dev, and run CMake again");
}
#endif

// Declares a flag of --threads. `parse` is one of aiobench's, so both tools take the same
// spellings.
template <class T, class Parse>
CLI::Option* add_setting(CLI::App& app, const char* flag, T& value, Parse parse, T least, T most,
                         const std::string& valid, const std::string& meaning) {
  const auto keep = [=, &value](const std::string& text) {
    const std::optional<T> parsed = parse(text);
    if (!parsed || *parsed < least || *parsed > most)
      throw CLI::ValidationError(flag, "use " + valid);
    value = *parsed;
  };
  return app.add_option_function<std::string>(flag, keep, meaning + ": " + valid);
}

void add_thread_settings(CLI::App& app, ThreadSettings& settings, CLI::Option* threads) {
  using namespace std::chrono_literals;
  add_setting<std::chrono::nanoseconds>(app, "--duration", settings.duration,
                                        aiobench::parse_duration, 1ms, 60s,
                                        "a time from 1ms to 60s", "Of each timing [300ms]")
      ->needs(threads);
  add_setting(app, "--write-ratio", settings.write_ratio, aiobench::parse_share, 0.0, 1.0,
              "a share from 0 to 1", "Of the mixed load [0.1]")
      ->needs(threads);
  add_setting(app, "--skew", settings.skew, aiobench::parse_number, 0.0, 10.0,
              "a Zipf exponent from 0 to 10", "Of the mixed load [0.99]")
      ->needs(threads);
}

int run(int argc, char** argv) {
  fs::path installation;
  fs::path directory = ".";
  std::uint64_t bytes = std::uint64_t{1} << 30;
  unsigned rounds = 5;
  bool writing = false;
  bool crowding = false;
  bool threading = false;
  bool verifying = false;
  bool only_scans = false;
  bool with_sqlite = false;
  bool keep = false;
  std::vector<std::string> groups;
  CLI::App app("Times cold scans under PostgreSQL 18, pageio, fio, pread and mmap.");
  CLI::App* task = app.add_option_group("One of")->require_option(1);
  CLI::Option* postgres =
      task->add_option("--postgres", installation, "The folder of a PostgreSQL 18");
  task->add_flag("--writes", writing,
                 "Time a load and a checkpoint instead, against fio and pwrite");
  task->add_flag("--crowd", crowding, "Time look-ups beside scans and a checkpoint");
  CLI::Option* threads = task->add_flag(
      "--threads", threading,
      "Time hits, misses and a mixed load on 1 to 64 threads, against pread and mmap");
  CLI::Option* scans_flag = task->add_flag(
      "--scans", only_scans, "Time only the targets for scans, which need no PostgreSQL");
  CLI::Option* sqlite_flag = task->add_flag(
      "--sqlite", with_sqlite, "Time the SQLite VFS against stock SQLite, plain and with mmap");
  app.add_flag("--verify", verifying, "Time aiobench verify against pg_checksums instead")
      ->needs(postgres);
  app.add_option("--only", groups,
                 fmt::format("Some of the targets of --scans: {}. Or some of the databases, "
                             "workloads and contenders of --sqlite: {}",
                             fmt::join(scan_group_names(), ", "), fmt::join(sqlite_names(), ", ")))
      ->delimiter(',')
      ->check([&](const std::string& name) -> std::string {
        if (!*scans_flag && !*sqlite_flag) return "it requires --scans or --sqlite";
        return CLI::IsMember(*sqlite_flag ? sqlite_names() : scan_group_names())(name);
      });
  app.add_flag("--keep", keep,
               "Keep the databases in pageio-peers-sqlite, in --dir, and reuse them")
      ->needs(sqlite_flag);
  app.add_option("--dir", directory,
                 "On the disk to test; it needs twice --size, or five times for --sqlite");
  const CLI::Option* size =
      app.add_option("--size", bytes,
                     "Of the table or file, from 1MiB to 1GiB [1GiB; 700MiB for --sqlite]")
          ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
          ->check(CLI::Range(bytes >> 10, bytes));
  app.add_option("--rounds", rounds, "5 by default")->check(CLI::PositiveNumber);
  ThreadSettings settings;
  add_thread_settings(app, settings, threads);
  CLI11_PARSE(app, argc, argv);

  if (threading) {
    settings.directory = directory;
    settings.file_bytes = bytes;
    settings.rounds = rounds;
    compare_threads(settings);
    return 0;
  }

  // Leave by way of the destructors, which stop the server and remove its files.
  aiobench::defer_signals({SIGINT, SIGTERM, SIGHUP, SIGPIPE});
  if (writing) {
    compare_writes(directory, bytes, rounds);
    return 0;
  }
  if (crowding) {
    fmt::print("{}", compare_crowds(Workspace(directory).path, bytes, rounds));
    return 0;
  }
  if (verifying) {
    compare_verifiers(installation, directory, bytes, rounds);
    return 0;
  }
  if (with_sqlite) {
    compare_sqlite(directory, keep, *size ? bytes : sqlite::default_database_bytes, rounds, groups);
    return 0;
  }
  if (!only_scans) compare_with_postgres(installation, directory, bytes, rounds);
  const Workspace workspace(directory);
  fmt::print("{}", compare_scans({workspace.path, bytes, rounds, groups}));
  return 0;
}

}  // namespace
}  // namespace peers

int main(int argc, char** argv) try {
  return peers::run(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "pageio-peers: " << error.what() << '\n';
  return 1;
}
