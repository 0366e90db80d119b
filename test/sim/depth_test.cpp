// Look-ups beside bulk work, on a disk with a latency and quotas, in virtual time.
#include "sim/slow_pool.hpp"

namespace pageio::sim {
namespace {

constexpr std::size_t page_bytes = 8192;
constexpr BlockNumber table_pages = 65536;  // It is one hole.
constexpr BlockNumber index_pages = 1024;

struct Shape {
  const char* name;
  Clock::duration latency;
  std::int64_t iops;
  std::int64_t mib_per_second;
  double most_p95 = 2;

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    return out << shape.name;
  }
};

// A request uses the quota for as long as its count or its bytes need, and ends one latency later.
struct QuotaDisk {
  Clock::duration operator()(const IoRequest& request) {
    for (; burst.count() > 0 && next_burst <= Clock::now(); others_time += burst) {
      free_at = std::max(free_at, next_burst) + burst;
      next_burst += burst * static_cast<std::int64_t>(10 + prng().below(31)) / 10;
    }
    const Clock::duration own = cost_of(request.bytes);
    if (!request.is_demand) bulk_time += own;
    free_at = std::max(free_at, Clock::now()) + own;
    return free_at + shape.latency - Clock::now();
  }
  [[nodiscard]] Clock::duration cost_of(std::uint64_t bytes) const {
    const Clock::duration second = 1s;
    return std::max(second / shape.iops,
                    second * static_cast<std::int64_t>(bytes) / (shape.mib_per_second << 20));
  }
  [[nodiscard]] Clock::duration idle_latency() const { return cost_of(page_bytes) + shape.latency; }

  Shape shape;
  Clock::time_point free_at{};
  Clock::duration bulk_time{};
  Clock::duration burst{};  // Another process takes 40% of the quota, so much at a time.
  Clock::time_point next_burst = Clock::now();
  Clock::duration others_time{};
};

struct Crowd {
  double p95;    // Of a look-up, as a multiple of the idle latency.
  double share;  // Of the quota that others left, what the bulk work used.
};

struct Rig {
  explicit Rig(const Shape& shape) : quota{shape} {
    PoolOptions options{.pool_bytes = 5000 * page_bytes, .page_bytes = page_bytes};
    options.io.method_factory = timed_disk(disk, {.latency = std::ref(quota), .has_queue = true});
    pool = BufferPool::open(options).value();
    const FileOptions own{.mode = OpenMode::read_write, .direct = true, .repair_torn_pages = false};
    for (const auto& [name, pages] : {std::pair("table", table_pages), {"index", index_pages}}) {
      test::write_text(folder / name, "");
      resize_file(folder / name, pages * page_bytes);
    }
    table = pool.open_file(folder / "table", own).value();
    index = pool.open_file(folder / "index", own).value();
  }

  void scan(BlockNumber step, BlockNumber count = 8192) const {
    std::vector<BlockNumber> blocks(count);
    for (BlockNumber n = 0; n < count; ++n) blocks[n] = n * step;
    ReadStream stream = table.stream(blocks, {.max_gap_bytes = 0}).value();
    while (const auto page = stream.next()) {
      page->value();
      note_progress();
    }
    table.drop_clean_pages().value();
  }

  Crowd beside_look_ups(const std::function<void()>& bulk) {
    std::vector<Clock::duration> waits;
    os::Atomic<bool> is_done{false};
    const Clock::time_point start = Clock::now();
    quota.bulk_time = quota.others_time = {};
    on_threads(2, [&](std::size_t thread) {
      if (thread == 1) {
        bulk();
        is_done = true;
      }
      for (BlockNumber block = 0; !is_done; block = (block + 1) % index_pages) {
        if (block == 0) index.drop_clean_pages().value();
        const Clock::time_point asked = Clock::now();
        index.pin(block).value();
        waits.push_back(Clock::now() - asked);
        note_progress();
      }
    });
    std::ranges::sort(waits);
    using Seconds = std::chrono::duration<double>;
    const Seconds left =
        Clock::now() - start - quota.others_time - (quota.cost_of(page_bytes) * std::ssize(waits));
    return {waits[waits.size() * 95 / 100] / Seconds(quota.idle_latency()), quota.bulk_time / left};
  }

  const test::TempDir folder;
  const SimulatedDisk disk{{}};
  QuotaDisk quota;
  BufferPool pool;
  File table;
  File index;
};

class Depth : public testing::TestWithParam<Shape> {
 protected:
  static void on_disk(const std::function<void(Rig&)>& body) {
    run({.max_idle = 10s, .pauses = false}, [&] {
      Rig rig(GetParam());
      body(rig);
    });
  }

  static void expect_both_served(const Crowd& crowd) {
    EXPECT_LE(crowd.p95, GetParam().most_p95);
    EXPECT_GE(crowd.share, 0.75);
  }
};

TEST_P(Depth, AScanAloneHasNoLimit) {
  on_disk([](Rig& rig) {
    rig.index.pin(0).value();
    const Clock::time_point start = Clock::now();
    rig.quota.bulk_time = {};
    rig.scan(/*step=*/2);
    EXPECT_GT(rig.quota.bulk_time, (Clock::now() - start) * 85 / 100);
    EXPECT_EQ(rig.table.stats().device.bulk_depth, 0);
  });
}

TEST_P(Depth, LookUpsAndAScanAreBothServed) {
  on_disk([](Rig& rig) {
    expect_both_served(rig.beside_look_ups([&] { rig.scan(2); }));
    expect_both_served(rig.beside_look_ups([&] { rig.scan(1, table_pages); }));
    const DeviceStats learnt = rig.table.stats().device;
    EXPECT_GT(learnt.bulk_depth, 0);
    EXPECT_GE(learnt.quiet_read_latency, rig.quota.idle_latency());
    EXPECT_LE(learnt.quiet_read_latency, rig.quota.idle_latency() * 7 / 4);
  });
}

TEST_P(Depth, LookUpsAndACheckpointAreBothServed) {
  on_disk([](Rig& rig) {
    expect_both_served(rig.beside_look_ups([&] {
      for (int pass = 0; pass < 2; ++pass) {
        for (BlockNumber block = 0; block < 8192; block += 2)
          rig.table.overwrite(block).value().mark_dirty();
        rig.pool.checkpoint().value();
      }
    }));
  });
}

TEST_P(Depth, ItFollowsADeviceThatSlowsDownOrSpeedsUp) {
  on_disk([](Rig& rig) {
    const auto scans = [&] { rig.scan(2); };
    for (const int factor : {1, 2, 1}) {
      SCOPED_TRACE(factor);
      rig.quota.shape.latency = GetParam().latency * factor;
      const Clock::time_point after_a_dip = Clock::now() + (400 * GetParam().latency);
      while (Clock::now() < after_a_dip) rig.beside_look_ups(scans);
      expect_both_served(rig.beside_look_ups(scans));
    }
  });
}

TEST_P(Depth, ItTakesWhatAnotherProcessLeaves) {
  on_disk([](Rig& rig) {
    rig.quota.burst = rig.quota.idle_latency();
    const double alone = rig.beside_look_ups([&] { os::sleep_for(300 * rig.quota.burst); }).p95;
    for (const BlockNumber step : {2U, 1U}) {
      const Crowd crowd = rig.beside_look_ups([&] { rig.scan(step, table_pages / step / step); });
      expect_both_served({crowd.p95 / alone, crowd.share});
    }
  });
}

TEST_P(Depth, TheLimitEndsOnceTheLookUpsHaveStopped) {
  on_disk([](Rig& rig) {
    rig.beside_look_ups([&] { rig.scan(2); });
    EXPECT_GT(rig.table.stats().device.bulk_depth, 0);
    for (int step = 0; step < 4; ++step) os::sleep_for(600 * rig.quota.idle_latency());
    EXPECT_EQ(rig.table.stats().device.bulk_depth, 0);
  });
}

// On the second, a run has so few look-ups that those which meet its start reach the p95.
// On the last, one request more or less changes a look-up's time by two thirds.
INSTANTIATE_TEST_SUITE_P(Of, Depth,
                         testing::Values(Shape{"cloud", 1ms, 16'000, 1000},
                                         Shape{"distant", 5ms, 16'000, 1000, 2.25},
                                         Shape{"rationed", 1ms, 3000, 125},
                                         Shape{"near_and_rationed", 200us, 3000, 125, 2.6}),
                         [](const auto& shape) { return shape.param.name; });

}  // namespace
}  // namespace pageio::sim
