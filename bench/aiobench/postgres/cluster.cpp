#include "aiobench/postgres/cluster.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <libpq-fe.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/interrupt.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/os/scratch_file.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;
constexpr std::uint64_t max_pages = 131'072;  // One segment.

// Of a million keys.
std::string one_percent(std::size_t client) {
  const std::size_t first = client % 100 * 10'000;
  return fmt::format("from t where key >= {} and key < {}", first, first + 10'000);
}

// The first column of all that the statements which were sent have given.
std::vector<std::string> receive(PGconn* session) {
  std::vector<std::string> rows;
  while (PGresult* result = PQgetResult(session)) {
    for (int row = 0; row < PQntuples(result); ++row) rows.emplace_back(PQgetvalue(result, row, 0));
    PQclear(result);
  }
  check_interrupted();
  if (*PQerrorMessage(session) != '\0') fail("PostgreSQL failed: {}", PQerrorMessage(session));
  return rows;
}

// Variables such as PGHOSTADDR and PGSERVICE could lead libpq to a cluster that is not ours.
void forget_postgres_variables() {
  for (char** entry = environ; *entry != nullptr;) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    const char* before = *entry;
    if (name.starts_with("PG")) ::unsetenv(name.c_str());
    if (*entry == before) ++entry;
  }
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
  forget_postgres_variables();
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
                  "filler from generate_series(1, {}); create index t_key on t (key)",
                  pages * 18));
  query("vacuum (freeze, analyze) t");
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
  Command words{"env", "--chdir=" + directory_.string()};
  if (::geteuid() == 0) {
    words.insert(words.end(), {"setpriv", fmt::format("--reuid={}", nobody),
                               fmt::format("--regid={}", nobody), "--clear-groups"});
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void Postgres::connect(const Settings& settings, std::uint32_t clients) {
  // A socket's path is short, so both ends reach its folder through /proc.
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
  const int folder = ::open((directory_ / "data").c_str(), O_PATH | O_CLOEXEC);
  const std::string address =
      fmt::format("host={} user=aiobench dbname=postgres options=--log_min_messages=panic",
                  path_of_descriptor(folder).string());
  while (sessions_.size() < clients) sessions_.emplace_back(PQconnectdb(address.c_str()), PQfinish);
  ::close(folder);
  for (const Session& session : sessions_) receive(session.get());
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
  for (const Session& session : sessions_) {
    PQsendQuery(session.get(), switches.c_str());
    receive(session.get());
  }
  const Seconds cpu_before = cpu_time();
  for (std::size_t client = 0; client < sessions_.size(); ++client) {
    PQsendQuery(sessions_[client].get(),
                ("explain (analyze, timing off) select * " + one_percent(client)).c_str());
  }
  double milliseconds = 0;
  for (std::size_t client = 0; client < sessions_.size(); ++client) {
    const std::string plan = fmt::format("{}", fmt::join(receive(sessions_[client].get()), "\n"));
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
  PQsendQuery(sessions_.at(0).get(), sql.c_str());
  return receive(sessions_[0].get());
}

}  // namespace aiobench
