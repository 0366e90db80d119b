// Retries and slots, seen through the pool, and Io on its own.
#include "io/io.hpp"

#include <atomic>
#include <map>

#include "io/batch.hpp"
#include "os/file.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

using namespace std::chrono_literals;

TEST_P(EveryMethod, Invariant6_PassingFailuresAreRetried) {
  io = tap.on(io);
  open(256, 100);
  std::size_t completions = 0;
  std::map<std::uint64_t, std::size_t> attempts;
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    constexpr std::array errors{EINTR, EAGAIN, ECANCELED};
    ++completions;
    if (const std::size_t n = attempts[request.offset]++; n < errors.size()) {
      completion = {.id = completion.id, .error = errors[n]};
    }
  };
  EXPECT_TRUE(scans(ascending(0, 100)));
  EXPECT_EQ(pool.stats().io.retries, completions / 4 * 3);
}

TEST_P(EveryMethod, Invariant6_RetriesPauseAndAreBounded) {
  io = tap.on(io);
  open(16, 4);
  tap.on_completion = [](const IoRequest&, IoCompletion& done) {
    done = {.id = done.id, .error = EAGAIN};
  };
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(code_of(file.pin(1)), std::errc::resource_unavailable_try_again);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 333ms);  // A pause can only last longer.
  EXPECT_EQ(tap.requests().size(), detail::max_fruitless_attempts);
}

TEST_P(EveryMethod, Invariant6_ShortReadsAreCompletedAndThenVerified) {
  io = tap.on(io);
  open(256, 100);
  flip_bit(path, (41 * page_size) + 4000);
  const std::uint64_t piece = file_options.direct ? page_size + 100 : 1500;
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    if (completion.bytes <= piece) return;
    completion.bytes = piece;
    const IoSegment last = request.segments.back();
    tap.memory[last.offset + last.bytes - 1] ^= std::byte{1};  // As if it had not arrived.
  };
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  for (const BlockNumber block : ascending(0, 100)) {
    if (block == 41) {
      EXPECT_EQ(code_of(next_of(stream)), Errc::corrupt_page);
    } else {
      ASSERT_TRUE(is_page(next_of(stream), block));
    }
  }
}

TEST_P(EveryMethod, Invariant6_TheFailureOfAnyReadReachesTheCaller) {
  io = tap.on(io);
  open(256, 60);
  for (std::size_t nth = 0;; ++nth) {
    file.drop_clean_pages().value();
    std::size_t seen = 0;
    Blocks spoiled;
    tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
      if (seen++ != nth) return;
      completion = {.id = completion.id, .error = EIO};
      spoiled = {request.offset / page_size};
    };
    Blocks failed;
    ReadStream stream = file.stream(BlockRange::between(0, 60)).value();
    for (const BlockNumber block : ascending(0, 60)) {
      Result<Pin> pin = next_of(stream);
      if (code_of(pin) == std::errc::io_error) {
        EXPECT_EQ(pin.error().block(), block);
        failed.push_back(block);
      } else {
        ASSERT_TRUE(is_page(std::move(pin), block));
      }
    }
    ASSERT_EQ(failed, spoiled);
    if (spoiled.empty()) {
      EXPECT_GT(nth, 2);
      break;
    }
  }
}

TEST_P(EveryMethod, Invariant5_AnUnreadablePageFailsAloneAndAnUnreadableGapFailsNobody) {
  io = tap.on(io);
  tap.reaches_device = true;
  open(1024, 400);
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    for (const std::uint64_t bad : {201 * page_size, 300 * page_size}) {
      if (bad - request.offset < request.bytes) completion = {.id = request.id, .error = EIO};
    }
  };
  ReadStream stream = file.stream(ascending(0, 400, 2)).value();
  for (const BlockNumber block : ascending(0, 400, 2)) {
    if (block == 300) {
      EXPECT_EQ(code_of(next_of(stream)), std::errc::io_error);
    } else {
      ASSERT_TRUE(is_page(next_of(stream), block));
    }
  }
  EXPECT_GT(pool.stats().io.retries, 4);
}

TEST_P(EveryMethod, Invariant3_ThreadsShortOfSlotsCompleteTheOldestRequest) {
  io.max_requests = 2;
  io = tap.on(io);
  open(512, 600);
  on_threads(4, [&](std::size_t seed) { EXPECT_TRUE(scans(random_blocks(400, 600, seed))); });
  EXPECT_LE(tap.most_in_flight(), 2);
}

struct Recorder final : detail::IoClient {
  void finished(const detail::Transfer& transfer) noexcept override {
    transfer.for_each_outcome([&](std::uint64_t, detail::IoError fault) { good += fault ? 0 : 1; });
  }
  std::atomic<int> good = 0;
};

// With one slot, the second request can begin only once the batch has let go of the first.
TEST_P(EveryMethod, Invariant3And4_ASlotIsReusedAfterItsCompletionAndOldTicketsDoNotWait) {
  make_pages(path, 2, page_size, usual_checksum);
  const auto memory = os::SharedMemory::create("test", 2 * page_size).value();
  const auto descriptor = os::open_regular_file(path, {}).value();
  const detail::IoTarget target{.file = {.id = 1, .descriptor = descriptor.get()},
                                .checksum = usual_checksum,
                                .page_bytes = page_size};
  Recorder recorder;
  io.max_requests = 1;
  const auto opened = detail::Io::open(tap.on(io), memory).value();
  detail::Io& bare = *opened;
  bare.attach(target.file, path).value();

  std::vector<detail::IoWaitRef> wait_refs;
  detail::Batch batch(bare);
  for (const std::uint64_t offset : {std::size_t{0}, page_size}) {
    ASSERT_TRUE(batch.begin(IoOperation::read, target, offset, recorder));
    batch.add_page(offset);
    wait_refs.push_back(batch.wait_ref());
    batch.commit();
  }
  batch.submit();
  ASSERT_EQ(wait_refs[0].slot, wait_refs[1].slot);
  bare.wait(wait_refs[0]);
  EXPECT_EQ(recorder.good, 1);
  EXPECT_FALSE(bare.is_finished(wait_refs[1]));
  bare.wait(wait_refs[1]);
  EXPECT_EQ(recorder.good, 2);
  EXPECT_TRUE(std::ranges::equal(memory.mapping.bytes(), pread_bytes(path, 0, 2 * page_size)));
}

TEST(LatencyHistogram, GivesQuantilesWithinItsResolution) {
  LatencyHistogram histogram;
  EXPECT_EQ(histogram.quantile(0.5), 0ns);
  histogram.add(1000h);
  const LatencyHistogram earlier = histogram;
  for (int i = 1; i <= 1000; ++i) histogram.add(i * 1us);
  histogram -= earlier;
  EXPECT_EQ(histogram.count(), 1000);
  EXPECT_EQ(histogram.total(), 500500us);
  for (const double share : {0.001, 0.5, 0.99, 1.0}) {
    EXPECT_NEAR(static_cast<double>(histogram.quantile(share).count()), share * 1e6, share * 7e4);
  }
}

}  // namespace
}  // namespace pageio::test
