#include <sys/syscall.h>

#include <pageio/io_method.hpp>

#include "support/rig.hpp"
#include "support/system_calls.hpp"

namespace pageio::test {
namespace {

using StartMethod = Rig;

Result<BufferPool> try_pool(const IoOptions& io) {
  return BufferPool::open({.pool_bytes = 1 << 20, .io = io});
}

TEST_F(StartMethod, ForbiddenIoUringGivesTheCauseAndTheRemedy) {
  for (const int call : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    if (const auto trial = try_pool({.method = Method::io_uring}); !trial)
      SKIP_FOR_MISSING_FEATURE(message_of(trial));
    in_own_process([&] {
      forbid_system_call(call, EPERM);
      const auto refused = try_pool({.method = Method::io_uring});
      EXPECT_EQ(code_of(refused), Errc::method_unavailable);
      EXPECT_THAT(message_of(refused), HasSubstr("io_uring is not permitted here (EPERM"));
      EXPECT_THAT(message_of(refused), HasSubstr("use the worker method"));
    });
  }
}

TEST_F(StartMethod, AutomaticFallsBackAndSaysWhy) {
  in_own_process([&] {
    forbid_system_call(SYS_io_uring_setup, EPERM);
    io = {};
    open(64, 100);
    EXPECT_EQ(pool.effective().method, Method::worker);
    EXPECT_TRUE(pool.effective().worker_threads);
    EXPECT_THAT(pool.effective().reason, HasSubstr("EPERM"));
    EXPECT_TRUE(scans(ascending(0, 100)));
    EXPECT_FALSE(holdings().has_children);

    forbid_system_call(SYS_eventfd2, EPERM);
    open(64, 100);
    EXPECT_EQ(pool.effective().method, Method::sync);
    EXPECT_TRUE(scans(ascending(0, 100)));
  });
}

TEST_F(StartMethod, WithoutPidfdsTheRemedyIsWorkerThreads) {
  for (const int call : {SYS_pidfd_open, SYS_pidfd_send_signal}) {
    in_own_process([&] {
      forbid_system_call(call, ENOSYS);
      EXPECT_THAT(message_of(try_pool({.method = Method::worker})),
                  testing::ContainsRegex("pidfds are missing.*worker_threads"));
      EXPECT_FALSE(holdings().has_children);
      EXPECT_TRUE(try_pool({.method = Method::worker, .worker_threads = true}));
    });
  }
}

TEST_F(StartMethod, AMissingWorkerIsNamed) {
  const auto refused = try_pool({.method = Method::worker, .worker_path = dir / "absent"});
  EXPECT_EQ(code_of(refused), Errc::method_unavailable);
  EXPECT_THAT(message_of(refused),
              HasSubstr((dir / "absent").string() + ": cannot open: No such file"));
  EXPECT_THAT(message_of(refused), HasSubstr("worker_path"));
}

TEST_F(StartMethod, AWorkerOfAnotherVersionOrNoWorkerAtAllIsRefused) {
  std::filesystem::create_symlink(FAULTY_WORKER, dir / "worker");
  const IoOptions options{.method = Method::worker, .worker_path = dir / "worker"};
  write_text(dir / "worker.fault", "other_version");
  EXPECT_THAT(message_of(try_pool(options)), HasSubstr("is of another version"));
  write_text(dir / "worker.fault", "exit");
  EXPECT_THAT(message_of(try_pool(options)), HasSubstr("did not answer as a worker does"));
  EXPECT_THAT(message_of(try_pool({.method = Method::worker, .worker_path = dir / "worker.fault"})),
              HasSubstr("cannot start: Permission denied"));
}

TEST_F(StartMethod, BadOptionsSayWhatIsValid) {
  EXPECT_THAT(message_of(try_pool({.io_workers = 0})), HasSubstr("use 1 to 256"));
  EXPECT_THAT(message_of(try_pool({.io_workers = 257})), HasSubstr("use 1 to 256"));
  EXPECT_THAT(message_of(try_pool({.max_requests = 0})), HasSubstr("use 1 to 16384"));
  EXPECT_EQ(code_of(try_pool({.method = Method::custom})), Errc::invalid_argument);
  const auto nothing = [](const MethodContext&) { return std::unique_ptr<IoMethod>(); };
  EXPECT_EQ(code_of(try_pool({.method_factory = nothing})), Errc::invalid_argument);
  EXPECT_EQ(code_of(try_pool({.method = Method::sync})->set_io_workers(2)), Errc::invalid_argument);
}

}  // namespace
}  // namespace pageio::test
