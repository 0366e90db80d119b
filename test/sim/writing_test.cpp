// The pace of checkpoints, and what a slow device holds up, in virtual time.
#include <map>

#include "sim/slow_pool.hpp"

namespace pageio::sim {
namespace {

// Files of 4,096 pages. The requests for the first take `first_latency`, and the others `latency`.
struct TimedFiles {
  static constexpr BlockNumber pages = 4096;

  TimedFiles(std::size_t frames, std::size_t count, Clock::duration first_latency,
             Clock::duration latency, bool background_writer = false) {
    const auto time_of = [=](const IoRequest& request) {
      if (request.operation == IoOperation::resize) return Clock::duration();
      return request.file.id == 1 ? first_latency : latency;
    };
    pool = BufferPool::open({.pool_bytes = frames * 1024,
                             .page_bytes = 1024,
                             .io = {.max_requests = 128,
                                    .method_factory = timed_disk(disk, {.latency = time_of})},
                             .background_writer = background_writer})
               .value();
    while (files.size() < count) {
      files.push_back(pool.open_file(folder / std::to_string(files.size()),
                                     {.mode = OpenMode::create, .repair_torn_pages = false})
                          .value());
      files.back().extend(pages).value();
    }
  }

  // No two are neighbours, so each takes a request.
  void change(std::size_t file, BlockNumber count) const {
    for (BlockNumber block = 0; block < 2 * count; block += 2) {
      files[file].overwrite(block).value();
      note_progress();
    }
  }

  const test::TempDir folder{test::in_memory};
  const SimulatedDisk disk{{}};
  BufferPool pool;
  std::vector<File> files;
};

void for_a_few_seeds(const std::function<void()>& body, bool pauses = true) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    run({.seed = seed, .max_idle = 100 * slow, .pauses = pauses}, body);
  }
}

Clock::duration time_of(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Clock::now() - start;
}

TEST(Pacing, ACheckpointKeepsWithin15PercentOfItsRateThroughoutOnFastAndSlowDevices) {
  for (const Clock::duration latency : {Clock::duration(100us), Clock::duration(20ms)}) {
    for_a_few_seeds(
        [&] {
          constexpr double rate = 200 << 10;
          const TimedFiles rig(1024, 1, latency, latency);
          rig.change(0, 1000);
          const Clock::time_point start = Clock::now();
          const auto check = [&](const CheckpointProgress& now) {
            note_progress();
            if (now.pages_done < 200) return;
            const std::chrono::duration<double> taken = Clock::now() - start;
            EXPECT_NEAR(static_cast<double>(now.bytes_written) / taken.count(), rate, 0.15 * rate);
          };
          rig.pool
              .checkpoint(
                  {.bytes_per_second = static_cast<std::uint64_t>(rate), .on_progress = check})
              .value();
          EXPECT_EQ(rig.pool.stats().io.writes, 1000);
        },
        /*pauses=*/false);
  }
}

TEST(Pacing, TheSyncsOfSeveralFilesOverlap) {
  for_a_few_seeds([] {
    const TimedFiles rig(64, 8, slow, slow);
    // One round for the files, and one for their directory.
    EXPECT_LT(time_of([&] { rig.pool.checkpoint().value(); }), (2 * slow) + a_moment);
  });
}

TEST(SlowDevice, TheEndOfAWriteDoesNotWakeAllWhoWaitForRoom) {
  run({.max_idle = slow, .pauses = false}, [] {
    const test::TempDir folder{test::in_memory};
    const SimulatedDisk disk{{}};
    Clock::time_point busy_until;
    const auto one_at_a_time = [&](const IoRequest& /*request*/) {
      busy_until = std::max(busy_until, Clock::now()) + 1ms;
      return busy_until - Clock::now();
    };
    const IoOptions io{.max_requests = 128,
                       .method_factory = timed_disk(disk, {.latency = one_at_a_time})};
    const BufferPool pool =
        BufferPool::open({.pool_bytes = 512 << 10, .page_bytes = 1024, .io = io}).value();
    const File file =
        pool.open_file(folder / "file", {.mode = OpenMode::create, .repair_torn_pages = false})
            .value();
    file.extend(2048).value();
    std::uint64_t waits = 0;
    set_step_observer([&](Step kind, const void*) { waits += kind == Step::wait ? 1 : 0; });
    on_threads(32, [&](std::size_t thread) {
      for (BlockNumber block = 2 * thread; block < 2048; block += 64) {
        file.overwrite(block).value();
        note_progress();
      }
    });
    set_step_observer(nullptr);
    EXPECT_LT(waits, 2 * pool.stats().io.writes);
  });
}

TEST(SlowDevice, ItsFlushDoesNotHoldUpAnotherFiles) {
  for_a_few_seeds([] {
    const TimedFiles rig(512, 2, slow, 100us);
    rig.change(0, 200);
    rig.change(1, 200);
    EXPECT_LT(
        time_during([&] { rig.files[0].flush().value(); }, [&] { rig.files[1].flush().value(); }),
        a_moment);
  });
}

TEST(SlowDevice, ItsIdleDirtyPagesDoNotHoldUpAWriterOfAnotherFile) {
  for (const bool background_writer : {false, true}) {
    for_a_few_seeds([&] {
      const TimedFiles rig(128, 2, 10 * slow, 100us, background_writer);
      rig.change(1, 200);
      rig.change(0, 8);
      EXPECT_LT(time_of([&] { rig.change(1, 600); }), slow);
    });
  }
}

TEST(SlowDevice, AReaderDoesNotWaitForEachOfItsFilesInTurn) {
  for_a_few_seeds([] {
    const TimedFiles rig(512, 60, 100us, slow);
    rig.change(0, 64);
    rig.files[0].flush().value();
    for (std::size_t file = 1; file < rig.files.size(); ++file) rig.change(file, 4);
    for (BlockNumber block = 1000; block < 2500; ++block) {
      const std::uint64_t stalls = rig.files[0].stats().cache.write_stalls;
      ASSERT_LT(time_of([&] { rig.files[0].pin(block).value(); }), a_moment);
      ASSERT_LE(rig.files[0].stats().cache.write_stalls - stalls, 7U);  // The device's buffers.
      note_progress();
    }
  });
}

TEST(SlowDevice, OnceItsWritesHaveEndedItsPagesGiveWayAgain) {
  for_a_few_seeds([] {
    const TimedFiles rig(31, 2, 50ms, 100us);
    rig.change(0, 1);
    rig.files[0].flush().value();
    rig.change(0, 29);
    std::uint64_t evictions = 0;
    for (int pass = 0; pass < 30; ++pass) {
      evictions = rig.pool.stats().cache.evictions;
      for (BlockNumber block = 0; block < 8; ++block) rig.files[1].pin(block).value();
      note_progress();
      os::sleep_for(100ms);
    }
    EXPECT_EQ(rig.pool.stats().cache.evictions, evictions);
  });
}

TEST(Shrinking, APageThatIsChangedDuringEveryWriteLeavesAfterAFew) {
  for_a_few_seeds([] {
    const TimedFiles rig(32, 1, 200ms, 200ms);
    for (BlockNumber block = 0; block < 32; ++block) rig.files[0].pin(block).value();
    os::Atomic<bool> is_over{false};
    on_threads(2, [&](std::size_t thread) {
      if (thread == 1) {
        os::sleep_for(50ms);
        rig.pool.resize(16 << 10).value();
        is_over = true;
      }
      for (; !is_over; os::sleep_for(10ms)) {
        for (const BlockNumber block : {0U, 31U}) rig.files[0].write(block).value().mark_dirty();
        note_progress();
      }
    });
    EXPECT_LT(rig.pool.stats().io.writes, 10);
  });
}

TEST(Shrinking, ASlowWriteDoesNotUseUpItsPatienceWithPins) {
  for_a_few_seeds([] {
    const TimedFiles rig(32, 1, 2s, 2s);
    for (BlockNumber block = 0; block < 32; ++block) rig.files[0].pin(block).value();
    rig.files[0].write(31).value().mark_dirty();
    on_threads(2, [&](std::size_t thread) {
      if (thread == 0) {
        rig.pool.resize(16 << 10).value();
        return;
      }
      os::sleep_for(1s);
      const Pin held = rig.files[0].pin(31).value();
      os::sleep_for(1200ms);
    });
  });
}

TEST(Shrinking, OneThatIsBoundToFailGivesNobodyPoolExhausted) {
  for_a_few_seeds([] {
    const TimedFiles rig(64, 1, 1ms, 1ms);
    std::map<const std::byte*, ReadGuard> held;  // In the end, those of the first 32 frames.
    for (BlockNumber block = 0; block < 64; ++block) {
      ReadGuard page = rig.files[0].read(block).value();
      const std::byte* place = page.bytes().data();
      held.emplace(place, std::move(page));
    }
    held.erase(std::next(held.begin(), 32), held.end());
    on_threads(2, [&](std::size_t thread) {
      if (thread == 1) {
        EXPECT_EQ(rig.pool.resize(16 << 10).error().code(), Errc::busy);
      }
      for (BlockNumber block = 100; block < 200; ++block) {
        rig.files[0].pin(block).value();
        note_progress();
        os::sleep_for(5ms);
      }
    });
  });
}

TEST(SlowDevice, ItsEvictionsDoNotHoldUpAnotherFiles) {
  for (const bool background_writer : {false, true}) {
    for_a_few_seeds([&] {
      const TimedFiles rig(128, 2, slow, 100us, background_writer);
      rig.change(1, 64);
      rig.files[1].flush().value();
      const auto change_each_in_a_moment = [&] {
        for (BlockNumber block = 0; block < 1000; block += 2) {
          ASSERT_LT(time_of([&] { rig.files[1].overwrite(block).value(); }), a_moment);
          note_progress();
        }
      };
      time_during([&] { rig.change(0, 140); }, change_each_in_a_moment);
    });
  }
}

// The writer is held just before its pin, while the frame gets a page of the other file, and again
// just after it, while that file is destroyed.
TEST(Destructor, WritesAPageOnWhoseFrameAnotherFilesWriterHasStrayed) {
  for_a_few_seeds([] {
    TimedFiles rig(16, 2, 100us, 100us);
    const auto frame_of_changed = [&](std::size_t file, BlockNumber number) {
      const WriteGuard page = rig.files[file].overwrite(number).value();
      return page.bytes().data();
    };
    const std::byte* frame = frame_of_changed(0, 0);
    std::uint32_t writer = 0;
    std::vector holds{Step::go_on, Step::update};
    set_step_observer([&](Step kind, const void* /*object*/) {
      if (current_thread() != writer || holds.empty() || kind != holds.back()) return;
      holds.pop_back();
      block(&holds, Clock::now() + slow);
    });
    on_threads(2, [&](std::size_t thread) {
      if (thread == 0) {
        writer = current_thread();
        rig.files[0].write(0).value();
        return;
      }
      os::sleep_for(a_moment);
      for (BlockNumber next = 0; frame_of_changed(1, next) != frame;) ++next;
      os::sleep_for(slow);
      EXPECT_TRUE(holds.empty());
      rig.files[1] = {};
    });
    set_step_observer({});
    EXPECT_TRUE(rig.pool.close().has_value());
  });
}

}  // namespace
}  // namespace pageio::sim
