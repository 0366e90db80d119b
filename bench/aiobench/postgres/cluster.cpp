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
#include "aiobench/os/page_cache.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;
constexpr const char* one_percent = "from t where key < 10000";  // Of a million keys.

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
    fail(
        "the server's user (nobody, for root) cannot reach {} or {}: choose --postgres and --dir "
        "outside private folders",
        programs_.string(), directory_.parent_path().string());
  }
  Child(command("initdb", {"-D", "data", "-U", "aiobench", "--auth=trust", "--data-checksums",
                           "--locale=C", "--no-sync"}))
      .finish();

  connect({"wal_level=minimal", "max_wal_senders=0"});
  query("create extension pg_prewarm; create extension pg_buffercache; select setseed(0.5)");
  // A row takes 432 bytes, so 18 fit in a page. Freezing leaves a scan nothing to write.
  query(
      fmt::format("create table t as select (random() * 1e6)::int as key, repeat('x', 400) as "
                  "filler from generate_series(1, {}); create index t_key on t (key); "
                  "vacuum (freeze, analyze) t; checkpoint",
                  pages * 18));
  table_file_ = directory_ / "data" / query("select pg_relation_filepath('t')").at(0);
  for (const std::string& block :
       query(fmt::format("select (ctid::text::point)[0] {} order by key, ctid", one_percent))) {
    matches_.push_back(std::stoull(block));
  }
  stop();
  if (fs::file_size(table_file_) != pages * 8192) fail("the table does not have {} pages", pages);
}

Command Postgres::command(const std::string& program, Command arguments) const {
  arguments.insert(arguments.begin(), programs_ / program);
  return as_server(arguments);
}

Command Postgres::as_server(const Command& arguments) const {
  Command words{"env", "--chdir=" + directory_.string()};
  if (::geteuid() == 0) {
    words.insert(words.end(), {"setpriv", fmt::format("--reuid={}", nobody),
                               fmt::format("--regid={}", nobody), "--clear-groups"});
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void Postgres::connect(const Settings& settings) {
  // Each process finds the socket through its own working directory, however long that path is.
  Command arguments{"-D",
                    "data",
                    "-k",
                    "/proc/self/cwd",
                    "--listen_addresses=",
                    "--log_min_messages=fatal",
                    "--autovacuum=off",
                    "--jit=off",
                    "--max_parallel_workers_per_gather=0"};
  for (const std::string& setting : settings) arguments.push_back("--" + setting);
  server_.emplace(command("postgres", arguments));
  while (!is_ready(directory_ / "data")) {
    if (server_->has_ended()) fail("PostgreSQL does not start with {}", fmt::join(settings, " "));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  session_.emplace(command("psql", {"-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "/proc/self/cwd/data",
                                    "-U", "aiobench", "postgres"}));
}

void Postgres::start(const Settings& settings) {
  connect(settings);
  query("select pg_prewarm('t')");
  had_huge_pages_ |= query("show huge_pages_status").at(0) == "on";
}

void Postgres::stop() {
  session_.reset();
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
  for (std::size_t i = 0; i < plan_switches.size(); ++i) {
    query(fmt::format("set enable_{} = {}", plan_switches[i], i == wanted));
  }
  const Seconds cpu_before = cpu_time();
  const std::string plan = fmt::format(
      "{}", fmt::join(query(fmt::format("explain (analyze, timing off) select * {}", one_percent)),
                      "\n"));
  constexpr std::string_view total = "Execution Time: ";
  if (plan.find(fmt::format("{} ", plan_nodes.at(wanted))) == std::string::npos ||
      plan.find(fmt::format("actual rows={}.", matches_.size())) == std::string::npos) {
    fail("PostgreSQL ran another query than the {} that was meant:\n{}", plan_nodes.at(wanted),
         plan);
  }
  const double milliseconds = std::stod(plan.substr(plan.find(total) + total.size()));
  return {Seconds(milliseconds / 1000), cpu_time() - cpu_before};
}

std::vector<std::string> Postgres::query(const std::string& sql) {
  if (!session_) fail("PostgreSQL is not running");
  session_->write(sql + ";\n\\echo end of the answer\n");
  std::vector<std::string> rows;
  while (const auto line = session_->read_line()) {
    if (*line == "end of the answer") return rows;
    rows.push_back(*line);
  }
  fail("PostgreSQL failed at: {}", sql);
}

}  // namespace aiobench
