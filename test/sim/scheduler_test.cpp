// The simulation itself: it replays, and it fails when it should.
#include <gmock/gmock.h>

#include <set>

#include "os/futex.hpp"
#include "os/lock.hpp"
#include "sim/scenarios.hpp"

namespace pageio::sim {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ExitedWithCode;
using testing::HasSubstr;

TEST(Scheduler, ASeedGivesTheSameScheduleWhateverRanBeforeIt) {
  std::vector<std::uint64_t> digests;
  for (std::uint64_t seed = 1; seed <= 64; ++seed) digests.push_back(run_seed(seed).digest);
  for (std::uint64_t seed = 64; seed >= 1; --seed) {
    EXPECT_EQ(run_seed(seed).digest, digests[seed - 1]) << "seed " << seed;
  }
  EXPECT_EQ(std::set(digests.begin(), digests.end()).size(), digests.size());
}

TEST(Scheduler, SeedsReachEveryOutcomeOfARace) {
  std::set<int> totals;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    run({.seed = seed}, [&] {
      os::Atomic<int> total = 0;
      on_threads(3, [&](std::size_t /*thread*/) { total = total + 1; });
      totals.insert(total);
    });
  }
  EXPECT_EQ(totals, std::set({1, 2, 3}));
}

TEST(Scheduler, AKilledThreadRunsNoDestructor) {
  std::set<int> counts;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    int count = 0;
    int destroyed = 0;
    const Outcome outcome = run({.seed = seed}, [&] {
      allow_kills("caller", 1);
      on_threads(1, [&](std::size_t /*thread*/) {
        const std::unique_ptr<int, void (*)(int*)> guard(&destroyed, [](int* flag) { *flag = 1; });
        for (os::Atomic<int> steps; count < 50; ++count) ++steps;
      });
    });
    EXPECT_EQ(destroyed, outcome.kills == 0 ? 1 : 0);
    counts.insert(count);
  }
  EXPECT_GT(counts.size(), 5U);
}

void expect_failure(const std::function<void()>& body, const std::string& why) {
  EXPECT_EXIT(run({.seed = 7, .max_steps_without_progress = 10'000}, body), ExitedWithCode(1),
              AllOf(ContainsRegex("seed 7 failed at step [0-9]+"), HasSubstr(why),
                    ContainsRegex("step [0-9]+: [a-z ]+ 0x[0-9a-f]+ at .*scheduler_test.cpp:")));
}

TEST(Scheduler, ADeadlockFailsWithEachThreadsLastSteps) {
  const auto body = [] {
    os::Mutex first(os::LockRank::unranked);
    os::Mutex second(os::LockRank::unranked);
    on_threads(2, [&](std::size_t thread) {
      const os::Lock outer(thread == 0 ? first : second);
      os::sleep_for(50ms);
      const os::Lock inner(thread == 0 ? second : first);
    });
  };
  expect_failure(body, "deadlock");
  expect_failure(body, "thread 3 (caller) is blocked\n  step");
}

TEST(Scheduler, ATimeOutDoesNotHideALostWakeUp) {
  expect_failure(
      [] {
        const os::Atomic<std::uint32_t> word = 0;
        while (word == 0) os::futex_wait(word, 0, os::Scope::process, 1s);
      },
      "only a time-out would end that");
}

TEST(Scheduler, ALivelockFails) {
  expect_failure(
      [] {
        for (const os::Atomic<bool> done = false; !done;) os::yield();
      },
      "livelock");
}

TEST(Scheduler, LocksTakenOutOfOrderFailWithoutADeadlock) {
  expect_failure(
      [] {
        os::Mutex later(os::LockRank::tape_buffers);
        os::Mutex earlier(os::LockRank::partition);
        const os::Lock outer(later);
        const os::Lock inner(earlier);
      },
      "the order of locks is broken");
}

TEST(Scheduler, ACheckThatThrowsBetweenStepsFails) {
  expect_failure(
      [] {
        os::Atomic<int> count = 0;
        set_invariant_check([&] {
          if (count > 100) throw std::logic_error("the count is too high");
        });
        while (count < 1000) ++count;
        set_invariant_check(nullptr);
      },
      "the count is too high");
}

}  // namespace
}  // namespace pageio::sim
