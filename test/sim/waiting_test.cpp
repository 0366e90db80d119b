// No blocking call waits for somebody else's work.
#include "sim/slow_pool.hpp"

namespace pageio::sim {
namespace {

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

TEST(Waiting, EvictionsThatNeedNoLogDoNotWaitForACheckpointsLogFlush) {
  for_many_seeds(
      [](SlowPool& rig) {
        const BlockNumber first = rig.written.extend(400).value();
        rig.written.write(0).value().mark_dirty(100);
        const Pin logged = rig.written.pin(0).value();
        const auto evict_dirty_pages = [&] {
          for (BlockNumber block = first; block < first + 400; ++block) {
            rig.written.overwrite(block).value();
          }
        };
        EXPECT_LT(time_during([&] { rig.pool.checkpoint().value(); }, evict_dirty_pages), slow / 4);
      },
      /*frames=*/64, /*seeds=*/5);
}

// The running sync may cover what the second flush is to make durable.
TEST(Waiting, AFlushWaitsForTheSyncThatAnotherBegan) {
  for_many_seeds([](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty();
    const auto flush = [&] { rig.written.flush().value(); };
    EXPECT_GT(time_during(flush, flush), (slow / 2) - a_moment);
  });
}

TEST(Waiting, AReadDoesNotWaitForASyncWhenAbandonedLookAheadHasTheSlots) {
  for_many_seeds(
      [](SlowPool& rig) {
        rig.written.write(0).value().mark_dirty();
        const auto short_scans = [&] {
          for (int scan = 0; scan < 40; ++scan) {
            ReadStream rows =
                rig.read.stream([] { return prng().below(SlowPool::read_pages); }).value();
            for (int row = 0; row < 8; ++row) rows.next().value_or(Pin()).value();
          }
        };
        EXPECT_LT(time_during([&] { rig.written.flush().value(); }, short_scans), slow / 4);
      },
      /*frames=*/32);
}

// The checkpoint finds the page latched, with another in its buffer. It then flushes the log twice.
TEST(Waiting, AWriterDoesNotWaitForTheLogFlushOfACheckpointThatWantsItsPage) {
  for_many_seeds([](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty(100);
    rig.written.write(1).value().mark_dirty(100);
    os::Atomic<bool> is_over{false};
    on_threads(2, [&](std::size_t thread) {
      if (thread == 0) {
        os::sleep_for(a_moment / 2);
        rig.pool.checkpoint().value();
        is_over = true;
      }
      for (Lsn lsn = 200; !is_over; ++lsn) {
        const Clock::time_point start = Clock::now();
        WriteGuard page = rig.written.write(1).value();
        EXPECT_LT(Clock::now() - start, a_moment);
        page.mark_dirty(lsn);
        os::sleep_for(a_moment);
      }
    });
  });
}

// Each of the busy threads takes the latch again at once. One can pass the waiter while it is in
// the queue, and once more while it wakes up.
TEST(Waiting, NeitherReadersNorWritersStarve) {
  constexpr std::size_t busy_threads = 6;
  for (const auto& who_writes : {std::pair(true, false), {false, true}, {true, true}}) {
    for_many_seeds([&](SlowPool& rig) {
      const auto hold = [&](bool writes, Clock::duration time) {
        const WriteGuard writer = writes ? rig.written.write(0).value() : WriteGuard();
        const ReadGuard reader = writes ? ReadGuard() : rig.written.read(0).value();
        os::sleep_for(time);
      };
      os::Atomic<bool> is_over{false};
      const Clock::time_point start = Clock::now();
      on_threads(busy_threads + 1, [&](std::size_t thread) {
        os::sleep_for(static_cast<int>(thread) * a_moment / 8);
        if (thread < busy_threads) {
          while (!is_over && Clock::now() - start < 10 * slow) hold(who_writes.first, a_moment);
          return;
        }
        hold(who_writes.second, {});
        EXPECT_LT(Clock::now() - start, (2 * busy_threads + 3) * a_moment);
        is_over = true;
      });
    });
  }
}

}  // namespace
}  // namespace pageio::sim
