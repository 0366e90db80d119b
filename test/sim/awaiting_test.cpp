// No asynchronous operation waits for somebody else's work, and waiting costs little.
#include <gmock/gmock.h>

#include <deque>

#include "sim/event_loop.hpp"
#include "sim/slow_pool.hpp"

namespace pageio::sim {
namespace {

using testing::IsEmpty;

const auto drop = [](auto... /*page*/) { note_progress(); };

// Every frame is dirty, so each read must wait for the log.
TEST(WaitingAsynchronously, AStallDoesNotMakeAThreadForEachRead) {
  const auto read_during_a_stall = [](SlowPool& rig) {
    for (BlockNumber block = 0; block < rig.pool.frame_count(); ++block) {
      rig.written.overwrite(block).value().mark_dirty(100);
    }
    EventLoop loop;
    for (BlockNumber block = 0; block < 200; ++block) {
      loop.read(rig.read, block, drop);
      os::sleep_for(5ms);
    }
    EXPECT_THAT(loop.run(), IsEmpty());
  };
  EXPECT_LT(for_many_seeds(read_during_a_stall, /*frames=*/512, /*seeds=*/1).threads, 50);
}

TEST(WaitingAsynchronously, WorkGrowsNoFasterThanTheNumberWhoWaitForALatch) {
  const auto steps_for = [](int writers) {
    const auto queue_up = [&](SlowPool& rig) {
      EventLoop loop;
      WriteGuard held = rig.written.write(0).value();
      for (int i = 0; i < writers; ++i) loop.write(rig.written, 0, drop);
      held.release();
      EXPECT_THAT(loop.run(), IsEmpty());
    };
    return for_many_seeds(queue_up, /*frames=*/64, /*seeds=*/1).steps;
  };
  EXPECT_LT(steps_for(1000), 11 * steps_for(100));
}

// If those who wait for the slot took it for a moment, they would keep it from those who try again.
TEST(WaitingAsynchronously, ManyLoopsShareOneRequestSlot) {
  constexpr std::size_t loops = 32;
  std::uint64_t most_steps = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    const Outcome outcome = run({.seed = seed, .max_idle = 2 * slow}, [] {
      SlowPool rig(/*frames=*/128, /*requests=*/1);
      on_threads(loops, [&](BlockNumber block) {
        EventLoop loop;
        loop.read(rig.read, block, drop);
        EXPECT_THAT(loop.run(), IsEmpty());
      });
    });
    most_steps = std::max(most_steps, outcome.steps);
  }
  EXPECT_LT(most_steps, loops * 3000);
}

TEST(WaitingAsynchronously, APageDoesNotQueueBehindCallbacksOrCheckpoints) {
  const auto read_beside_slow_work = [](SlowPool& rig) {
    rig.written.write(0).value().mark_dirty(100);
    const auto slow_callback = []() -> NextBlock {
      os::sleep_for(slow);
      return std::nullopt;
    };
    EventLoop loop;
    std::deque<ReadStream> streams;
    for (int i = 0; i < 40; ++i) {
      loop.next(streams.emplace_back(rig.read.stream(slow_callback).value()), drop);
      loop.checkpoint(rig.pool, drop);
    }
    const Clock::time_point start = Clock::now();
    const auto is_prompt = [&](auto /*page*/) { EXPECT_LT(Clock::now() - start, a_moment); };
    ReadGuard held = rig.written.read(1).value();
    loop.write(rig.written, 1, is_prompt);
    loop.read(rig.read, 3, is_prompt);
    loop.next(streams.emplace_back(rig.read.stream({7, 8}).value()), is_prompt);
    held.release();
    EXPECT_THAT(loop.run(), IsEmpty());
  };
  for_many_seeds(read_beside_slow_work, /*frames=*/64, /*seeds=*/5);
}

// Starts hits, misses and steps of streams, 100 in all, and runs the loop only after a while.
std::vector<std::error_code> errors_with_callers_pins(SlowPool& rig, BlockNumber pinned) {
  std::deque<Pin> pins;
  for (BlockNumber block = 0; block < pinned; ++block) {
    pins.push_back(rig.written.pin(block).value());
  }
  EventLoop loop;
  std::deque<ReadStream> streams;
  for (BlockNumber block = 0; block < 100; ++block) {
    const auto check = [block](auto page) {
      EXPECT_EQ(page.block(), block);
      note_progress();
    };
    if (block < 3) (void)rig.read.pin(block);
    if (block % 5 == 4) {
      ReadStream& stream = streams.emplace_back(rig.read.stream({block, block + 100}).value());
      loop.next(stream, check);
    } else {
      loop.read(rig.read, block, check);
    }
  }
  os::sleep_for(a_moment / 10);
  if (pinned == 0) {
    EXPECT_TRUE(rig.read.pin(300));
  }
  return loop.run();
}

TEST(WaitingAsynchronously, OperationsTakeTurnsWithTheFramesThatCallersLeave) {
  for (const BlockNumber pinned : {0U, 40U, 61U, 63U}) {
    for_many_seeds(
        [&](SlowPool& rig) { EXPECT_THAT(errors_with_callers_pins(rig, pinned), IsEmpty()); });
  }
}

TEST(WaitingAsynchronously, PendingHitsLeaveFramesToBlockingCalls) {
  for_many_seeds([](SlowPool& rig) {
    for (BlockNumber block = 0; block < 64; ++block) rig.read.pin(block).value();
    EventLoop loop;
    for (BlockNumber block = 0; block < 64; ++block) loop.read(rig.read, block, drop);
    os::sleep_for(a_moment);
    EXPECT_TRUE(rig.read.pin(300));
    EXPECT_THAT(loop.run(), IsEmpty());
  });
}

TEST(WaitingAsynchronously, AParkedMissGoesOnWhenCallersLetGoAlthoughAnotherLoopIsIdle) {
  for_many_seeds([](SlowPool& rig) {
    std::deque<Pin> pins;
    for (BlockNumber block = 0; block < 64; ++block) pins.push_back(rig.read.pin(block).value());
    EventLoop idle;
    EventLoop loop;
    idle.read(rig.read, 0, drop);
    loop.read(rig.read, 100, drop);
    os::sleep_for(a_moment / 10);
    pins.clear();
    loop.read(rig.read, 101, drop);
    EXPECT_THAT(loop.run(), IsEmpty());
    EXPECT_THAT(idle.run(), IsEmpty());
  });
}

TEST(WaitingAsynchronously, AllFailWhenCallersHavePinnedEveryFrame) {
  for_many_seeds([](SlowPool& rig) {
    EXPECT_EQ(errors_with_callers_pins(rig, 64),
              std::vector<std::error_code>(100, Errc::pool_exhausted));
  });
}

}  // namespace
}  // namespace pageio::sim
