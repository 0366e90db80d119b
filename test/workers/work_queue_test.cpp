#include "workers/work_queue.hpp"

#include <atomic>
#include <set>

#include "os/memory.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

class WorkQueue : public testing::Test {
 protected:
  static constexpr std::uint32_t slots = 200;

  void push(std::uint32_t slot) const {
    queue.prepare({.id = {.slot = slot, .serial = 2}});
    queue.push(slot);
  }

  [[nodiscard]] std::set<std::uint32_t> finished() const {
    std::set<std::uint32_t> found;
    queue.for_each_finished(slots, [&](std::uint32_t slot) { return found.insert(slot).second; });
    return found;
  }

  os::Mapping memory = os::Mapping::zeros(wire::WorkQueue::bytes_for(slots));
  wire::WorkQueue queue{memory.bytes()};
};

TEST_F(WorkQueue, Invariant11_ADeathFailsExactlyWhatThatWorkerHeld) {
  for (const std::uint32_t slot : {7U, 150U, 3U, 9U}) push(slot);
  EXPECT_EQ(queue.claim(0), 7);
  EXPECT_EQ(queue.claim(1), 150);
  EXPECT_EQ(queue.claim(1), 3);
  queue.finish(3, {.id = {3, 2}, .bytes = 42});

  queue.recover(1, ECANCELED);
  EXPECT_THAT(finished(), testing::ElementsAre(3, 150));
  EXPECT_EQ(queue.result(150).error, ECANCELED);
  EXPECT_EQ(queue.result(3).bytes, 42);
  EXPECT_FALSE(queue.is_done(7));
  EXPECT_EQ(queue.claim(2), 9);
  EXPECT_EQ(queue.claim(2), std::nullopt);
}

TEST_F(WorkQueue, EachRequestIsClaimedOnceAsTheRingWraps) {
  constexpr int rounds = 200;
  for (int round = 0; round < rounds; ++round) {
    for (std::uint32_t slot = 0; slot < slots; ++slot) push(slot);
    std::atomic<std::uint32_t> claims = 0;
    on_threads(3, [&](std::size_t worker) {
      while (const auto slot = queue.claim(static_cast<std::uint32_t>(worker))) {
        ++claims;
        queue.finish(*slot, {});
      }
    });
    ASSERT_EQ(claims, slots);
    ASSERT_EQ(finished().size(), slots);
  }
}

}  // namespace
}  // namespace pageio::test
