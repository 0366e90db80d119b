// The invariants of docs/design.md that concern frames. Those about retries and workers are in io/.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <latch>
#include <set>
#include <thread>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, Invariant1_SimultaneousMissesCauseOneRead) {
  constexpr std::size_t threads = 6;
  constexpr BlockNumber pages = 100;
  open(128, pages);
  std::barrier together(threads);
  std::array<const std::byte*, threads> places{};
  on_threads(threads, [&](std::size_t index) {
    for (BlockNumber block = 0; block < pages; ++block) {
      const ReadGuard page = file.read(block).value();
      places[index] = page.bytes().data();
      together.arrive_and_wait();
      EXPECT_EQ(places[index], places[0]);
      together.arrive_and_wait();
    }
  });
  EXPECT_EQ(pool.stats().io.reads, pages);
}

TEST_P(EveryMethod, Invariant1_AMissJoinsAReadThatIsInFlight) {
  io = tap.on(io);
  open(16, 4);
  std::atomic<int> waiters = 0;
  std::jthread second;
  tap.on_completion = [&](const IoRequest&, IoCompletion&) {
    second = std::jthread([&] { EXPECT_TRUE(is_page(file.pin(1), 1)); });
    wait_until([&] { return waiters == 2; });
  };
  tap.before_wait = [&](const IoRequest&) { ++waiters; };
  EXPECT_TRUE(is_page(file.pin(1), 1));
  second.join();
  EXPECT_EQ(tap.requests().size(), 1);
}

TEST_P(EveryMethod, Invariant1_OverlappingStreamsReadEachBlockOnce) {
  open(2048, 500);
  on_threads(4, [&](std::size_t seed) {
    EXPECT_TRUE(scans(seed < 2 ? ascending(0, 500) : shuffled(ascending(0, 500), seed),
                      {.max_gap_bytes = 0}));
  });
  EXPECT_EQ(pool.stats().io.bytes_read, 500 * page_size);
}

TEST_P(EveryMethod, Invariant1And2_ALaterComerFinishesTheReadOfABlockedIssuer) {
  io = tap.on(io);
  open(16, 4);
  std::latch issuer_blocked(1);
  std::latch issuer_released(1);
  std::atomic<bool> first = true;
  tap.before_wait = [&](const IoRequest&) {
    if (!first.exchange(false)) return;
    issuer_blocked.count_down();
    issuer_released.wait();
  };
  const std::jthread issuer([&] { EXPECT_TRUE(is_page(file.pin(2), 2)); });
  issuer_blocked.wait();
  EXPECT_TRUE(is_page(file.pin(2), 2));
  issuer_released.count_down();
  EXPECT_EQ(tap.requests().size(), 1);
}

TEST_P(EveryMethod, Invariant2_AWaiterFinishesTheReadsOfAnExitedThread) {
  io = tap.on(io);
  open(2048, 1000);
  evict_from_page_cache(path);
  const Blocks blocks = shuffled(ascending(0, 1000), 1);
  ReadStream stream = file.stream(blocks).value();
  std::size_t taken = 0;
  std::jthread([&] {
    while (taken < 100 || tap.in_flight() == 0) next_of(stream).value(), ++taken;
  }).join();
  for (const BlockNumber block : ascending(0, 1000, 2))
    ASSERT_TRUE(is_page(file.pin(block), block));
  EXPECT_TRUE(
      gives(stream, Blocks(blocks.begin() + static_cast<std::ptrdiff_t>(taken), blocks.end())));
}

// If the stream held an unsubmitted read of the block, this pin would wait for ever.
TEST_P(EveryMethod, Invariant3_ACallbackMayWaitForTheBlocksThatItNamed) {
  open(256, 400);
  BlockNumber next = 0;
  ReadStream stream = file.stream([&]() -> NextBlock {
                            if (next % 5 == 4) {
                              EXPECT_TRUE(is_page(file.pin(next - 3), next - 3));
                            }
                            if (next == 400) return std::nullopt;
                            return next++;
                          })
                          .value();
  EXPECT_TRUE(gives(stream, ascending(0, 400)));
}

TEST_P(EveryMethod, Invariant4_NoMemoryIsUsedByTwoRequestsInFlight) {
  io = tap.on(io);
  tap.reaches_device = true;  // So that gaps are read too.
  open(256, 1500);
  std::set<std::uint64_t> in_use;
  const auto for_each_page = [](const IoRequest& request, auto visit) {
    for (const auto [offset, bytes] : request.segments) {
      for (std::uint64_t at = 0; at < bytes; at += page_size) visit(offset + at);
    }
  };
  tap.on_submit = [&](const IoRequest& request) {
    for_each_page(request, [&](std::uint64_t page) { EXPECT_TRUE(in_use.insert(page).second); });
  };
  tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
    for_each_page(request, [&](std::uint64_t page) { in_use.erase(page); });
  };
  for (BlockNumber first = 0; first < 20; ++first) {
    ReadStream abandoned = file.stream(ascending(first * 50, 1500, 2)).value();
    for (int i = 0; i < 60; ++i) next_of(abandoned).value();
  }
  EXPECT_TRUE(can_pin_every_frame());
  EXPECT_TRUE(std::ranges::any_of(tap.requests(), [](const IoRequest& request) {
    return request.bytes > page_size;
  })) << "no gap was read";
  pool.close().value();
}

TEST_P(EveryMethod, Invariant5_ABadPageFailsAloneAndIsNotRemembered) {
  open(256, 100);
  const std::set<BlockNumber> bad{0, 50, 51, 99};
  for (const BlockNumber block : bad) flip_bit(path, (block * page_size) + 2000);
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  for (const BlockNumber block : ascending(0, 100)) {
    if (bad.contains(block)) {
      EXPECT_THAT(message_of(next_of(stream)),
                  testing::ContainsRegex("table.dat block " + std::to_string(block) +
                                         ": checksum is [0-9a-f]{8}, expected [0-9a-f]{8}$"));
    } else {
      ASSERT_TRUE(is_page(next_of(stream), block));
    }
  }
  EXPECT_LT(pool.stats().io.reads, 50);
  on_threads(4, [&](std::size_t) {
    for (int i = 0; i < 30; ++i) ASSERT_EQ(code_of(file.read(50)), Errc::corrupt_page);
  });

  for (const BlockNumber block : bad) flip_bit(path, (block * page_size) + 2000);
  EXPECT_TRUE(is_page(file.pin(50), 50));
  EXPECT_TRUE(scans(ascending(0, 100)));
}

TEST_P(EveryMethod, Invariant5_BytesThatAWrapperSpoiledAreVerifiedAgain) {
  io = tap.on(io);
  open(16, 4);
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    tap.memory[request.segments[0].offset + 99] ^= std::byte{1};
    completion.checked.reset();
  };
  EXPECT_EQ(code_of(file.pin(1)), Errc::corrupt_page);
}

TEST_P(EveryMethod, Invariant7_AFullyPinnedPoolGivesAnErrorAndRecovers) {
  open(16, 40);
  std::vector<Pin> pins;
  for (const BlockNumber block : ascending(0, 16)) pins.push_back(file.pin(block).value());
  EXPECT_EQ(code_of(file.pin(16)), Errc::pool_exhausted);
  EXPECT_TRUE(is_page(file.pin(3), 3));
  ReadStream stream = file.stream(BlockRange::between(20, 40)).value();
  EXPECT_EQ(code_of(next_of(stream)), Errc::pool_exhausted);
  pins.pop_back();
  EXPECT_TRUE(gives(stream, ascending(21, 40)));
}

TEST_P(EveryMethod, Invariant7_LookAheadYieldsToDemand) {
  open(128, 3000);
  std::vector<ReadStream> streams;
  for (BlockNumber first = 0; first < 2000; first += 20) {
    streams.push_back(file.stream(BlockRange::between(first, first + 20)).value());
    for (int i = 0; i < 5; ++i) next_of(streams.back()).value();
  }
  EXPECT_TRUE(can_pin_every_frame());
  for (BlockNumber step = 5; step < 20; ++step) {
    for (std::size_t i = 0; i < streams.size(); ++i) {
      ASSERT_TRUE(is_page(next_of(streams[i]), (i * 20) + step));
    }
  }
}

TEST_F(Rig, Invariant7_LookAheadKeepsToHalfThePool) {
  io = tap.on(io);
  open(200, 4000);
  std::vector<ReadStream> streams;
  for (BlockNumber first = 0; first < 4000; first += 400) {
    streams.push_back(file.stream(BlockRange::between(first, first + 400)).value());
  }
  for (int i = 0; i < 100; ++i) {
    for (ReadStream& stream : streams) next_of(stream).value();
  }
  std::uint64_t requested = 0;
  for (const IoRequest& request : tap.requests()) requested += request.bytes / page_size;
  EXPECT_GT(requested, 1000 + 20);
  EXPECT_LE(requested, 1000 + 100);
}

// With two frames to spare and two threads, each of which can hold one, no pin may fail.
TEST_P(EveryMethod, Invariant7_BusyFramesNeverLookExhausted) {
  open(16, 200);
  std::vector<Pin> pins;
  for (const BlockNumber block : ascending(100, 114)) pins.push_back(file.pin(block).value());
  on_threads(2, [&](std::size_t seed) {
    EXPECT_TRUE(scans(random_blocks(500, 20, seed)));
    for (const BlockNumber block : random_blocks(2000, 3, seed)) file.pin(block).value();
  });
}

}  // namespace
}  // namespace pageio::test
