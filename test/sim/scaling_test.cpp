// What a small machine cannot show: which cache lines many threads write, and which costs grow with
// the pool. The simulation sees atomics and mutexes. All else that threads share lies under those.
#include <gtest/gtest.h>

#include <pageio/pageio.hpp>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "os/shard.hpp"
#include "sim/scenarios.hpp"
#include "support/files.hpp"

namespace pageio::sim {
namespace {

constexpr std::size_t thread_count = 64;
constexpr std::size_t kibibyte = 1024;  // A page.

// A full pool, over a file of zeros that is eight times as large.
struct FullPool {
  FullPool(std::size_t frames, const IoOptions& io) {
    pool = BufferPool::open({.pool_bytes = frames * kibibyte, .page_bytes = kibibyte, .io = io})
               .value();
    std::ofstream(folder / "table").close();
    resize_file(folder / "table", 8 * frames * kibibyte);
    file = pool.open_file(folder / "table", {.mode = OpenMode::read_write}).value();
    for (BlockNumber block = 0; block < frames; ++block) {
      file.pin(block).value();
      note_progress();
    }
  }

  const test::TempDir folder{test::in_memory};
  BufferPool pool;
  File file;
};

// Finds the cache lines that the calling thread writes during a call.
class WrittenLines {
 public:
  using Lines = std::set<std::uintptr_t>;

  WrittenLines() {
    set_step_observer([this](Step kind, const void* object) {
      if (kind != Step::store && kind != Step::update && kind != Step::lock) return;
      by_thread_[current_thread()].insert(reinterpret_cast<std::uintptr_t>(object) /
                                          os::cache_line_bytes);
    });
  }
  WrittenLines(const WrittenLines&) = delete;
  WrittenLines& operator=(const WrittenLines&) = delete;
  ~WrittenLines() { set_step_observer(nullptr); }

  Lines during(const std::function<void()>& call) {
    by_thread_[current_thread()].clear();
    call();
    note_progress();
    return by_thread_[current_thread()];
  }

 private:
  std::map<std::uint32_t, Lines> by_thread_;
};

// Keeps all threads alive until each has done, so that none inherits another's counters.
void on_all_threads(const std::function<void(std::size_t)>& body) {
  std::size_t running = thread_count;
  on_threads(thread_count, [&](std::size_t thread) {
    body(thread);
    if (--running == 0) wake_all(&running);
    while (running > 0) block(&running);
  });
}

TEST(Scaling, ARepeatedOptimisticHitWritesOnlyItsOwnThreadsLines) {
  run({}, [] {
    const FullPool rig(1024, {.method = Method::sync});
    WrittenLines written;
    std::map<std::uintptr_t, std::size_t> writer_of;
    const auto visit = [&](int times) {
      for (int i = 0; i < times; ++i) EXPECT_TRUE(rig.file.read_optimistic(0).value().validate());
    };
    on_all_threads([&](std::size_t thread) {
      visit(4);
      for (const std::uintptr_t line : written.during([&] { visit(20); })) {
        EXPECT_EQ(writer_of.emplace(line, thread).first->second, thread);
      }
    });
    EXPECT_EQ(writer_of.size(),
              2 * thread_count);  // Each thread's counts for the file and the pool.
  });
}

TEST(Scaling, NoLineIsWrittenByMoreThanOneMissInTwenty) {
  constexpr std::size_t frames = 4096;
  constexpr std::size_t misses_each = 100;
  for (const IoOptions& io : {IoOptions{.method = Method::sync},
                              IoOptions{.method = Method::worker, .worker_threads = true}}) {
    run({.max_idle = std::chrono::seconds(10)}, [&] {
      const FullPool rig(frames, io);
      const std::uint64_t before = rig.pool.stats().cache.misses;
      WrittenLines written;
      std::map<std::uintptr_t, std::size_t> misses_that_wrote;
      on_all_threads([&](std::size_t thread) {
        for (std::size_t i = 0; i < misses_each; ++i) {
          const BlockNumber block = frames + (((thread * misses_each) + i) * 7919 % (7 * frames));
          for (const auto line : written.during([&] { rig.file.read(block).value(); })) {
            ++misses_that_wrote[line];
          }
        }
      });
      const std::uint64_t misses = rig.pool.stats().cache.misses - before;
      ASSERT_EQ(misses, thread_count * misses_each);
      std::size_t most = 0;
      for (const auto& [line, count] : misses_that_wrote) most = std::max(most, count);
      RecordProperty("most_misses_that_wrote_one_line", std::to_string(most));
      EXPECT_LE(most, misses / 20);
    });
  }
}

struct Cost {
  std::uint64_t steps = 0;
  std::uint64_t longest_hold = 0;  // Of a partition's mutex, in steps.
};

Cost cost_of(std::size_t frames, const std::function<void(FullPool&)>& prepare,
             const std::function<void(FullPool&)>& call) {
  Cost cost;
  run({}, [&] {
    FullPool rig(frames, {.method = Method::sync});
    prepare(rig);
    std::uint64_t hold = 0;
    set_step_observer([&](Step /*kind*/, const void* /*object*/) {
      constexpr auto partition = static_cast<std::uint32_t>(os::LockRank::partition);
      hold = std::ranges::count(held_ranks(), partition) > 0 ? hold + 1 : 0;
      cost = {.steps = cost.steps + 1, .longest_hold = std::max(cost.longest_hold, hold)};
      note_progress();
    });
    call(rig);
    set_step_observer(nullptr);
  });
  return cost;
}

void dirty_ten_pages(FullPool& rig) {
  for (BlockNumber block = 0; block < 10; ++block) rig.file.write(block * 99).value().mark_dirty(5);
}

TEST(Scaling, CallsCostWhatIsDirtyOrDropped) {
  const auto calls = [](FullPool& rig) {
    EXPECT_EQ(rig.pool.oldest_dirty_lsn(), 0);
    rig.file.flush().value();
    rig.file.flush().value();
    rig.pool.checkpoint().value();
    rig.file.truncate(rig.file.block_count() - 1).value();
  };
  EXPECT_LT(cost_of(16384, dirty_ten_pages, calls).steps,
            cost_of(1024, dirty_ten_pages, calls).steps * 5 / 4);
}

TEST(Scaling, LongDropsGoInSlices) {
  const auto drop = [](FullPool& rig) { rig.file.discard().value(); };
  EXPECT_LT(cost_of(32768, dirty_ten_pages, drop).longest_hold,
            cost_of(8192, dirty_ten_pages, drop).longest_hold * 5 / 4);
}

}  // namespace
}  // namespace pageio::sim
