// The model and the advice, against a real PostgreSQL 18.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <set>
#include <sstream>

#include "aiobench/postgres/cluster.hpp"
#include "aiobench/tool.hpp"

namespace pageio::test {
namespace {

class Postgres18 : public Tool {
 protected:
  void SetUp() override {
    if (!exists(installation / "bin/postgres"))
      GTEST_SKIP() << "./run tests fetches it, if micromamba is installed";
    // As root, the server runs as nobody.
    if (::geteuid() == 0 && shell("setpriv --reuid=65534 --clear-groups test -x '" +
                                  installation.string() + "/bin/postgres'")
                                    .status != 0) {
      GTEST_SKIP() << "the server's user cannot reach " << installation;
    }
    permissions(dir.path(), std::filesystem::perms(0755));
  }

  struct Calls {
    int reads = 0;
    int advice = 0;
  };

  // Those that the command makes on the file. pageio's probes of the page cache do not count.
  [[nodiscard]] Calls calls_on(const std::filesystem::path& file,
                               const std::string& command) const {
    const Exit traced =
        shell("strace -f -qq -o calls -e trace=pread64,preadv,preadv2,fadvise64 -s 0 -P '" +
              file.string() + "' " + command);
    EXPECT_EQ(traced.status, 0) << traced.err;
    Calls calls;
    std::istringstream lines(read_text(dir / "calls"));
    for (std::string line; std::getline(lines, line);) {
      const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
      calls.reads += int{has("pread") && !has("EAGAIN") && !has(", 1, RWF") && !has("resumed")};
      calls.advice += int{has("WILLNEED")};
    }
    return calls;
  }

  const std::filesystem::path installation = PROJECT_ROOT "/build/postgresql-18";
};

TEST_F(Postgres18, TheModelMakesAboutAsManySystemCallsAsTheServer) {
  create_directory(dir / "cluster");
  const aiobench::Postgres postgres(installation, dir / "cluster", 4096);
  write_text(
      dir / "bitmap",
      fmt::format("{}",
                  fmt::join(std::set(postgres.matches().begin(), postgres.matches().end()), "\n")));
  for (const std::string scan : {"seq", "bitmap"}) {
    for (const std::string depth : {"0", "16"}) {
      write_text(dir / "query", "select count(filler) from t where key < 10000;\n");
      const aiobench::Command server = postgres.command(
          "postgres",
          {"--single", "-D", "data", "--io_method=sync", "--effective_io_concurrency=" + depth,
           "--enable_indexscan=off",
           scan == "seq" ? "--enable_bitmapscan=off" : "--enable_seqscan=off", "postgres"});
      const Calls real =
          calls_on(postgres.table_file(), fmt::format("'{}' <query", fmt::join(server, "' '")));
      const Calls model = calls_on(
          postgres.table_file(),
          fmt::format(
              "'{}' --file='{}' --like=pg18 --method=sync --cache=cold --io-concurrency={} {}",
              AIOBENCH, postgres.table_file().string(), depth,
              scan == "seq" ? "" : "--trace=bitmap"));
      const std::string report =
          fmt::format("{} at {}: {} reads and {} advice, against {} and {}", scan, depth,
                      model.reads, model.advice, real.reads, real.advice);
      EXPECT_GT(real.reads, 250) << report;
      EXPECT_NEAR(model.reads, real.reads, real.reads / 10.0) << report;
      EXPECT_NEAR(model.advice, real.advice, real.advice / 10.0) << report;
    }
  }
}

TEST_F(Postgres18, TuningTimesAScratchClusterAndLeavesNothing) {
  // The variable would lead libpq elsewhere, and names nothing that exists.
  const Exit run =
      shell("PGSERVICE=absent '" AIOBENCH "' tune --postgres='" + installation.string() +
            "' --size=4MiB --clients=2 --budget=10s --format=json");
  ASSERT_EQ(run.status, 0) << run.err;
  const nlohmann::json advice = nlohmann::json::parse(run.out);
  EXPECT_THAT(advice["postgres_version"].get<std::string>(), testing::StartsWith("18"));
  EXPECT_EQ(advice["unconfirmed"], false);
  EXPECT_EQ(advice["postgres_settings"][0]["name"], "io_method");
  EXPECT_TRUE(is_empty(dir.path()));
}

TEST_F(Postgres18, AnInterruptedTuningStopsItsServerAndLeavesNothing) {
  aiobench::Child tuning({AIOBENCH, "tune", "--postgres=" + installation.string(),
                          "--dir=" + dir.path().string(), "--size=4MiB"});
  int server = 0;
  wait_until([&] {
    for (const auto& folder : std::filesystem::directory_iterator(dir.path())) {
      std::istringstream(read_text(folder.path() / "data/postmaster.pid")) >> server;
    }
    return server > 0;
  });
  ::kill(tuning.id(), SIGINT);
  EXPECT_THROW(tuning.finish(), std::runtime_error);
  EXPECT_FALSE(is_alive(server));
  EXPECT_TRUE(is_empty(dir.path()));
}

}  // namespace
}  // namespace pageio::test
