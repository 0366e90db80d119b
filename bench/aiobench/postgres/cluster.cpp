#include "aiobench/postgres/cluster.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/page_cache.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;
constexpr std::uint64_t max_pages = 131'072;  // One segment.
constexpr const char* end_of_answer = "end of the answer";

// Of a million keys.
std::string one_percent(std::size_t client) {
  const std::size_t first = client % 100 * 10'000;
  return fmt::format("from t where key >= {} and key < {}", first, first + 10'000);
}

void send(Child& session, const std::string& sql) {
  session.write(fmt::format("{};\n\\echo {}\n", sql, end_of_answer));
}

std::vector<std::string> receive(Child& session, const std::string& sql) {
  std::vector<std::string> rows;
  std::optional<std::string> line;
  while ((line = session.read_line()) && *line != end_of_answer) rows.push_back(*line);
  check_interrupted();
  if (!line) fail("PostgreSQL failed at: {}", sql);
  return rows;
}

// In the order of PlanNode.
constexpr std::array plan_nodes{"Seq Scan", "Bitmap Heap Scan", "Index Scan"};
constexpr std::array plan_switches{"seqscan", "bitmapscan", "indexscan"};

bool is_ready(const fs::path& data) {
  std::ifstream status(data / "postmaster.pid");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("ready")) return true;
  }
  return false;
}

}  // namespace

Postgres::Postgres(const fs::path& installation, fs::path directory, std::uint64_t pages)
    : programs_(
          fs::absolute(fs::exists(installation / "bin") ? installation / "bin" : installation)),
      directory_(std::move(directory)) {
  if (!fs::exists(programs_ / "postgres")) fail("{}: no postgres there", installation.string());
  if (pages == 0 || pages > max_pages)
    fail<UsageError>("--size: a scratch table has from 8KiB to 1GiB");
  version_ = Child({programs_ / "postgres", "--version"}).finish();
  version_ =
      version_.substr(version_.find(") ") + 2, version_.find('\n') - version_.find(") ") - 2);
  if (std::stoi(version_) < 18) fail("PostgreSQL {} has no io_method: use 18 or later", version_);
  if (::geteuid() == 0 && ::chown(directory_.c_str(), nobody, nobody) != 0) {
    fail_with_errno(directory_, "hand over");
  }
  try {
    Child(command("postgres", {"--version"})).finish();
    Child(as_server({"test", "-w", directory_})).finish();
  } catch (const std::runtime_error&) {
    check_interrupted();
    fail(
        "the server's user (nobody, for root) cannot reach {} or {}: choose --postgres and --dir "
        "outside private folders",
        programs_.string(), directory_.parent_path().string());
  }
  Child(command("initdb", {"-D", "data", "-U", "aiobench", "--auth=trust", "--data-checksums",
                           "--locale=C", "--no-sync"}))
      .finish();

  connect({"wal_level=minimal", "max_wal_senders=0", "fsync=off"}, 1);
  for (const std::string& row :
       query("select name || ' ' || boot_val from pg_settings where vartype = 'integer'"))
    defaults_[row.substr(0, row.find(' '))] = row.substr(row.find(' ') + 1);
  query("create extension pg_prewarm; create extension pg_buffercache; select setseed(0.5)");
  // A row takes 432 bytes, so 18 fit in a page. Freezing leaves a scan nothing to write.
  query(
      fmt::format("create table t as select (random() * 1e6)::int as key, repeat('x', 400) as "
                  "filler from generate_series(1, {}); create index t_key on t (key); "
                  "vacuum (freeze, analyze) t; checkpoint",
                  pages * 18));
  table_file_ = directory_ / "data" / query("select pg_relation_filepath('t')").at(0);
  for (const std::string& block :
       query(fmt::format("select (ctid::text::point)[0] {} order by key, ctid", one_percent(0)))) {
    matches_.push_back(std::stoull(block));
  }
  stop();
  if (fs::file_size(table_file_) != pages * page_bytes)
    fail("the table does not have {} pages", pages);
}

std::optional<std::string> Postgres::default_of(const std::string& setting) const {
  const auto found = defaults_.find(setting);
  return found != defaults_.end() ? std::optional(found->second) : std::nullopt;
}

Command Postgres::command(const std::string& program, Command arguments) const {
  arguments.insert(arguments.begin(), programs_ / program);
  return as_server(arguments);
}

Command Postgres::as_server(const Command& arguments) const {
  // Variables such as PGHOSTADDR and PGSERVICE could lead psql to a cluster that is not ours.
  Command words{"env", "--ignore-environment", "--chdir=" + directory_.string()};
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) words.push_back(fmt::format("{}={}", name, value));
  }
  if (::geteuid() == 0) {
    words.insert(words.end(), {"setpriv", fmt::format("--reuid={}", nobody),
                               fmt::format("--regid={}", nobody), "--clear-groups"});
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void Postgres::connect(const Settings& settings, std::uint32_t clients) {
  // Each process finds the socket through its own working directory, however long that path is.
  Command arguments{"-D",
                    "data",
                    "-k",
                    "/proc/self/cwd",
                    "--listen_addresses=",
                    "--log_min_messages=fatal",
                    "--autovacuum=off",
                    "--jit=off",
                    fmt::format("--max_connections={}", std::max(clients + 5, 100U)),
                    "--max_parallel_workers_per_gather=0"};
  for (const std::string& setting : settings) arguments.push_back("--" + setting);
  server_.emplace(command("postgres", arguments));
  while (!is_ready(directory_ / "data")) {
    check_interrupted();
    if (server_->has_ended())
      fail<DoesNotStart>("PostgreSQL does not start with {}", fmt::join(settings, " "));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // A backend that is still leaving when the server stops would log that as fatal.
  while (sessions_.size() < clients)
    sessions_.emplace_back(
        command("psql", {"-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "/proc/self/cwd/data", "-U",
                         "aiobench", "dbname=postgres options=--log_min_messages=panic"}));
}

void Postgres::start(const Settings& settings, std::uint32_t clients) {
  connect(settings, clients);
  query(
      "select pg_prewarm('t', last_block => least(pg_relation_size('t') / 8192, "
      "(select setting::bigint from pg_settings where name = 'shared_buffers')) - 1)");
  had_huge_pages_ |= query("show huge_pages_status").at(0) == "on";
}

void Postgres::stop() {
  sessions_.clear();
  server_.reset();
}

void Postgres::make_cold() {
  query("select pg_buffercache_evict_relation('t'), pg_prewarm('t_key')");
  PageCache(table_file_).make_cold();
}

// A parallel worker that has ended counts among its parent's children. The unit is a clock tick,
// usually of 10 ms. proc_pid_stat(5) gives the order of the fields.
Seconds Postgres::cpu_time() const {
  if (!server_) fail("PostgreSQL is not running");
  const std::string server = std::to_string(server_->id());
  double ticks = 0;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc")) {
    std::string line;
    if (!std::getline(std::ifstream(process.path() / "stat"), line)) continue;
    std::istringstream after_name(line.substr(line.rfind(')') + 1));
    const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
    if (process.path().filename() != server && fields.at(1) != server) continue;
    for (std::size_t field = 11; field <= 14; ++field) ticks += std::stod(fields.at(field));
  }
  return Seconds(ticks / static_cast<double>(::sysconf(_SC_CLK_TCK)));
}

Postgres::Timing Postgres::time(PlanNode scan) {
  const auto wanted = static_cast<std::size_t>(scan);
  std::string switches;
  for (std::size_t i = 0; i < plan_switches.size(); ++i)
    switches += fmt::format("set enable_{} = {};", plan_switches[i], i == wanted);
  for (Child& session : sessions_) {
    send(session, switches);
    receive(session, switches);
  }
  const auto query_of = [](std::size_t client) {
    return "explain (analyze, timing off) select * " + one_percent(client);
  };
  const Seconds cpu_before = cpu_time();
  for (std::size_t client = 0; client < sessions_.size(); ++client)
    send(sessions_[client], query_of(client));
  double milliseconds = 0;
  for (std::size_t client = 0; client < sessions_.size(); ++client) {
    const std::string plan =
        fmt::format("{}", fmt::join(receive(sessions_[client], query_of(client)), "\n"));
    const bool has_the_rows =
        client > 0 ||
        plan.find(fmt::format("actual rows={}.", matches_.size())) != std::string::npos;
    if (plan.find(fmt::format("{} ", plan_nodes.at(wanted))) == std::string::npos ||
        !has_the_rows) {
      fail("PostgreSQL ran another query than the {} that was meant:\n{}", plan_nodes.at(wanted),
           plan);
    }
    constexpr std::string_view total = "Execution Time: ";
    milliseconds = std::max(milliseconds, std::stod(plan.substr(plan.find(total) + total.size())));
  }
  return {Seconds(milliseconds / 1000), cpu_time() - cpu_before};
}

std::vector<std::string> Postgres::query(const std::string& sql) {
  send(sessions_.at(0), sql);
  return receive(sessions_[0], sql);
}

}  // namespace aiobench
