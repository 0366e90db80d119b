// Who waits for whom, in virtual time. Slow work takes ten seconds here, and all else a moment.
#include <gtest/gtest.h>

#include <pageio/pageio.hpp>

#include "os/primitives.hpp"
#include "sim/scenarios.hpp"
#include "sim/timed_disk.hpp"
#include "support/files.hpp"

namespace pageio::sim {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration slow = 10s;
constexpr Clock::duration a_moment = 1s;  // The scheduler pauses threads for milliseconds.

// A pool whose syncs and log flushes are slow, with two files of which one has a dirty page.
struct SlowPool {
  SlowPool() {
    PoolOptions options{.pool_bytes = std::size_t{64} * 4096, .page_bytes = 4096};
    options.flush_log = [](Lsn lsn) -> Result<Lsn> {
      os::sleep_for(slow);
      return lsn;
    };
    options.io.method_factory =
        timed_disk(disk, {.latency = [](const IoRequest& request) {
                     return request.operation == IoOperation::sync ? slow : Clock::duration(100us);
                   }});
    pool = BufferPool::open(options).value();
    test::make_pages(folder / "read", 16, 4096, {});
    read = pool.open_file(folder / "read").value();
    written = pool.open_file(folder / "written", {.mode = OpenMode::create}).value();
    written.extend(1).value();
  }

  const test::TempDir folder{test::in_memory};
  const SimulatedDisk disk{{}};
  BufferPool pool;
  File read;
  File written;
};

void for_many_seeds(const std::function<void(SlowPool&)>& body) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    run({.seed = seed, .max_idle = 2 * slow}, [&] {
      SlowPool rig;
      body(rig);
    });
  }
}

// Starts `second` halfway through the first slow step of `first`, and returns how long it took.
Clock::duration time_during(const std::function<void()>& first,
                            const std::function<void()>& second) {
  std::array<Clock::duration, 2> taken{};
  on_threads(2, [&](std::size_t thread) {
    if (thread == 1) os::sleep_for(slow / 2);
    const Clock::time_point start = Clock::now();
    thread == 0 ? first() : second();
    taken.at(thread) = Clock::now() - start;
  });
  EXPECT_GE(taken[0], slow);
  return taken[1];
}

TEST(Waiting, AMissDoesNotWaitForAnotherFilesSync) {
  for_many_seeds([](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty();
    EXPECT_LT(time_during([&] { rig.written.flush().value(); }, [&] { rig.read.pin(3).value(); }),
              a_moment);
  });
}

TEST(Waiting, AMissDoesNotWaitForACheckpointsLogFlush) {
  for_many_seeds([](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty(100);
    EXPECT_LT(time_during([&] { rig.pool.checkpoint().value(); }, [&] { rig.read.pin(3).value(); }),
              a_moment);
  });
}

// The running sync may cover what the second flush is to make durable.
TEST(Waiting, AFlushWaitsForTheSyncThatAnotherBegan) {
  for_many_seeds([](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty();
    const auto flush = [&] { rig.written.flush().value(); };
    EXPECT_GT(time_during(flush, flush), (slow / 2) - a_moment);
  });
}

}  // namespace
}  // namespace pageio::sim
