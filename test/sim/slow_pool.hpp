// For tests of who waits for whom, in virtual time. Slow work takes ten seconds here, and all else
// a moment.
#pragma once

#include <gtest/gtest.h>

#include <pageio/pageio.hpp>

#include "os/primitives.hpp"
#include "sim/scenarios.hpp"
#include "sim/timed_disk.hpp"
#include "support/files.hpp"

namespace pageio::sim {

using namespace std::chrono_literals;

inline constexpr Clock::duration slow = 10s;
inline constexpr Clock::duration a_moment = 1s;  // The scheduler pauses threads for milliseconds.

// A pool whose syncs and log flushes are slow, with a file to read and a file to write.
struct SlowPool {
  static constexpr BlockNumber read_pages = 512;

  SlowPool(std::size_t frames, std::size_t requests) {
    PoolOptions options{.pool_bytes = frames * 4096, .page_bytes = 4096};
    options.io.max_requests = static_cast<std::uint32_t>(requests);
    options.flush_log = [](Lsn lsn) -> Result<Lsn> {
      os::sleep_for(slow);
      return lsn;
    };
    options.io.method_factory =
        timed_disk(disk, {.latency = [](const IoRequest& request) {
                     return request.operation == IoOperation::sync ? slow : Clock::duration(100us);
                   }});
    pool = BufferPool::open(options).value();
    test::make_pages(folder / "read", read_pages, 4096, {});
    read = pool.open_file(folder / "read").value();
    written =
        pool.open_file(folder / "written", {.mode = OpenMode::create, .repair_torn_pages = false})
            .value();
    written.extend(frames).value();
  }

  const test::TempDir folder{test::in_memory};
  const SimulatedDisk disk{{}};
  BufferPool pool;
  File read;
  File written;
};

// Returns the outcome of the last run.
inline Outcome for_many_seeds(const std::function<void(SlowPool&)>& body, std::size_t frames = 64,
                              std::uint64_t seeds = 20) {
  Outcome outcome;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    SCOPED_TRACE(seed);
    outcome = run({.seed = seed, .max_idle = 2 * slow}, [&] {
      SlowPool rig(frames, frames);
      body(rig);
    });
  }
  return outcome;
}

// Starts `second` halfway through the first slow step of `first`, and returns how long it took.
inline Clock::duration time_during(const std::function<void()>& first,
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

}  // namespace pageio::sim
