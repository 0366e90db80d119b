#include "sim/scenarios.hpp"

#include <pageio/pageio.hpp>
#include <pageio/tape.hpp>

#include <vector>

#include "os/primitives.hpp"
#include "sim/timed_disk.hpp"
#include "support/files.hpp"
#include "support/labels.hpp"

namespace pageio::sim {

SeedOutcome run_seed(std::uint64_t seed) {
  const test::TempDir folder(test::in_memory);
  const Options options{.seed = seed, .clean_up = [&] { remove_all(folder.path()); }};
  const auto run_named = [&](const char* name, void (*scenario)(const std::filesystem::path&)) {
    return SeedOutcome{run(options, [&] { scenario(folder.path()); }), name};
  };
  if (seed % 32 == 0) return run_named("tapes", run_tapes);
  if (seed % 32 == 1) return run_named("crowded", run_crowded_pool);
  if (seed % 16 == 2) return run_named("flushes", run_flushes);
  if (seed % 8 == 3) return run_named("closing", run_closing);
  if (seed % 4 == 0) return run_named("workers", run_history_on_workers);
  return run_named("disk", run_history_on_disk);
}

void on_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<os::Thread> threads;
  threads.reserve(count);
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back("caller", [&body, i] { body(i); });
  for (os::Thread& thread : threads) thread.join();
}

// A thread that asks for a page holds no other, so `pool_exhausted` is never the right answer.
void run_crowded_pool(const std::filesystem::path& directory) {
  using namespace std::chrono_literals;
  const std::size_t frames = one_of({16U, 35U, 64U});
  constexpr std::size_t page_bytes = 4096;
  const std::size_t threads = one_of({2U, 2U, 3U, 8U});
  const SimulatedDisk disk({.seed = prng().below(1U << 30)});
  PoolOptions options{.pool_bytes = frames * page_bytes, .page_bytes = page_bytes};
  options.io.method_factory = timed_disk(disk, {.latency = random_latency(1us, 20us)});
  const BufferPool pool = BufferPool::open(options).value();
  const File file = pool.open_file(directory / "file", {.mode = OpenMode::create}).value();
  file.grow_to(frames + 1).value();
  std::vector<Pin> kept;
  for (BlockNumber block = frames; block > threads; --block)
    kept.push_back(file.pin(block).value());

  // The first thread misses, and the others move their pins among the pages that it leaves.
  os::Atomic<bool> is_over{false};
  on_threads(threads, [&](std::size_t thread) {
    for (std::size_t step = 1; !is_over; ++step) {
      Pin pin = file.pin(prng().below(thread == 0 ? threads + 1 : threads)).value();
      if (prng().below(64) == 0) std::move(pin).write().value().mark_dirty();
      if (thread != 0) os::sleep_for(random_time(20ns, 1us));
      if (step == 400) is_over = true;
      note_progress();
    }
  });
}

void run_tapes(const std::filesystem::path& directory) {
  using namespace std::chrono_literals;
  constexpr std::size_t block_bytes = 1024;
  const std::size_t threads = one_of({2U, 3U, 8U});
  const SimulatedDisk disk({.seed = prng().below(1U << 30)});
  disk.set_fault_rate(DiskFault::interruption, 0.02);
  disk.set_fault_rate(DiskFault::short_transfer, 0.05);
  TapeSetOptions options{.directory = directory, .block_bytes = block_bytes};
  options.memory_bytes = threads * one_of({1U, 2U, 5U, 16U}) * block_bytes;
  options.io.max_requests = one_of({1U, 4U, 64U});
  options.io.method_factory = timed_disk(disk, {.latency = random_latency(1us, 200us)});
  const TapeSet set = TapeSet::open(options).value();

  on_threads(threads, [&](std::size_t /*thread*/) {
    for (int round = 0; round < 3; ++round) {
      const std::uint64_t size = prng().below(40 * block_bytes);
      const test::Bytes bytes = test::random_bytes(size, prng().below(1U << 30));
      Tape tape = set.create_tape().value();
      tape.append(bytes).value();
      tape.rewind(one_of({TapeReading::once, TapeReading::many_times})).value();
      test::Bytes found(prng().coin() ? size : size / 2);
      tape.read(found).value();
      test::require(std::equal(found.begin(), found.end(), bytes.begin()), "a tape has changed");
      note_progress();
    }
  });
  test::require(set.stats().used_bytes == 0, "blocks are in use although no tape is left");
}

}  // namespace pageio::sim
