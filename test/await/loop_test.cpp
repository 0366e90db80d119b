// On every method, the loop never blocks, and coroutines and threads share a pool.
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>

#include <random>

#include "await/gate.hpp"

namespace pageio::test {
namespace {

class Loop : public WithLoop<EveryMethod> {
 protected:
  // Only a timer on the loop ends the obstacle, after some ticks that begin once `is_stuck()`. So a
  // loop that blocked would hang.
  template <class Handle>
  void tick_until_done(Arrival<Handle>& arrival, const std::function<bool()>& is_stuck,
                       const std::function<void()>& clear_obstacle) {
    asio::steady_timer timer(loop);
    for (int ticks = 0; ticks < 3; ticks += is_stuck() ? 1 : 0) {
      timer.expires_after(std::chrono::microseconds(200));
      timer.async_wait([](error_code) {});
      loop.restart();
      loop.run_one();
    }
    EXPECT_EQ(arrival.calls, 0);
    clear_obstacle();
    run();
    EXPECT_EQ(arrival.calls, 1);
    EXPECT_FALSE(arrival.error) << arrival.error.message();
  }

  template <class Handle>
  void tick_at_gate(Arrival<Handle>& arrival) {
    tick_until_done(arrival, [&] { return gate.stops_somebody(); }, [&] { gate.set_shut(false); });
  }
};

TEST_P(Loop, TicksThroughAMissALatchAnEvictionTheLogAndASync) {
  std::atomic<bool> log_is_slow = false;
  pool_options.flush_log = [&](Lsn lsn) {
    if (log_is_slow) gate.pass();
    return lsn;
  };
  open_behind_gate(16, 100);

  Arrival<ReadGuard> miss;
  gate.set_shut(true);
  async_read(file, 99, miss.on(loop));
  tick_at_gate(miss);

  Arrival<WriteGuard> latch;
  async_write(file, 99, latch.on(loop));
  tick_until_done(latch, [] { return true; }, [&] { miss.handle = {}; });
  latch.handle = {};

  ReadStream stream = file.stream(ascending(50, 60)).value();
  Arrival<Pin> step;
  gate.set_shut(true);
  async_next(stream, step.on(loop));
  tick_at_gate(step);
  step.handle = {};
  stream = {};

  for (const bool at_the_log : {false, true}) {
    // New pages need no read, so only the eviction can be slow.
    const BlockNumber first = file.extend(17).value();
    std::vector<WriteGuard> dirty;
    for (const BlockNumber block : ascending(first, first + 16)) {
      dirty.emplace_back(file.write(block).value()).mark_dirty(block);
    }
    dirty.clear();
    log_is_slow = at_the_log;
    gate.set_shut(true);
    Arrival<Pin> eviction;
    async_pin(file, first + 16, eviction.on(loop));
    tick_at_gate(eviction);
  }

  pool.checkpoint().value();
  file.extend(1).value();
  Arrival<int> sync;
  gate.set_shut(true);
  async_checkpoint(pool, sync.on(loop));
  tick_at_gate(sync);
}

constexpr BlockNumber counted_pages = 200;

// Most changes go to a few pages, so that latches are fought over.
BlockNumber some_block(std::mt19937_64& random) {
  return random() % (random() % 2 == 0 ? 3 : counted_pages);
}

asio::awaitable<void> scan_all(const File& file, bool by_callback) {
  BlockNumber asked = 0;
  BlockCallback callback = [&]() -> NextBlock {
    if (asked == counted_pages) return std::nullopt;
    return asked++;
  };
  ReadStream stream =
      (by_callback ? file.stream(std::move(callback)) : file.stream(ascending(0, counted_pages)))
          .value();
  BlockNumber expected = 0;
  for (;;) {
    const Pin pin = co_await async_next(stream, use_awaitable);
    if (!pin) break;
    EXPECT_EQ(pin.block(), expected++);
  }
  EXPECT_EQ(expected, counted_pages);
}

asio::awaitable<void> count_up(const BufferPool& pool, const File& file, std::uint64_t seed,
                               std::atomic<std::uint64_t>& changes) {
  using namespace asio::experimental::awaitable_operators;
  std::mt19937_64 random(seed);
  const auto executor = co_await asio::this_coro::executor;
  if (seed < 2) co_await scan_all(file, seed == 0);
  for (int step = 0; step < (sanitized ? 15 : 60); ++step) {
    const BlockNumber block = some_block(random);
    const std::uint64_t choice = random() % 100;
    if (choice == 0) {
      co_await async_checkpoint(pool, use_awaitable);
    } else if (choice < 20) {  // Whichever loses is cancelled.
      asio::steady_timer timer(executor, std::chrono::microseconds(random() % 100));
      co_await (async_write(file, block, use_awaitable) || timer.async_wait(use_awaitable));
    } else if (choice < 50) {
      const ReadGuard page = co_await async_read(file, block, use_awaitable);
      const std::uint64_t seen = counter_in(page);
      co_await asio::post(executor, use_awaitable);
      EXPECT_EQ(counter_in(page), seen);
    } else {
      WriteGuard page = co_await async_write(file, block, use_awaitable);
      co_await asio::post(executor, use_awaitable);
      add_to_counter(std::move(page));
      ++changes;
    }
  }
}

TEST_P(Loop, CoroutinesAndThreadsLoseNoChange) {
  file_options.mode = OpenMode::create;
  for (const std::size_t loop_threads : {1U, 3U}) {
    std::filesystem::remove(path);
    open(64, 0);
    file.extend(counted_pages).value();
    std::atomic<std::uint64_t> changes = 0;
    loop.restart();
    for (std::uint64_t seed = 0; seed < 24; ++seed) {
      asio::co_spawn(asio::make_strand(loop), count_up(pool, file, seed, changes),
                     [](const std::exception_ptr& failure) { EXPECT_FALSE(failure); });
    }
    on_threads(loop_threads + 1, [&](std::size_t thread) {
      if (thread > 0) loop.run();
      for (std::mt19937_64 random(99); !loop.stopped(); ++changes)
        add_to_counter(file.write(some_block(random)).value());
    });
    pool.checkpoint().value();
    std::uint64_t stored = 0;
    for (const BlockNumber block : ascending(0, counted_pages))
      stored += stored_counter(path, block);
    EXPECT_EQ(stored, changes);
    EXPECT_TRUE(pool.close());
  }
}

INSTANTIATE_TEST_SUITE_P(
    On, Loop,
    testing::Values(Variant{"sync", {.method = Method::sync}},
                    Variant{"worker", {.method = Method::worker, .always_offload = true}},
                    Variant{"io_uring", {.method = Method::io_uring}},
                    Variant{"io_uring_direct", {.method = Method::io_uring}, true}),
    [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
