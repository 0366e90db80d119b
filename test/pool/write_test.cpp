#include <atomic>
#include <cstring>
#include <thread>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

constexpr std::size_t counter_offset = 100;

std::uint64_t counter_in(std::span<const std::byte> page) {
  std::uint64_t counter = 0;
  std::memcpy(&counter, &page[counter_offset], sizeof counter);
  return counter;
}

void add_to_counter(WriteGuard page, std::uint64_t amount = 1) {
  const std::uint64_t counter = counter_in(page.bytes()) + amount;
  std::memcpy(&page.bytes()[counter_offset], &counter, sizeof counter);
  page.mark_dirty();
}

std::uint64_t stored_counter(const std::filesystem::path& path, BlockNumber block) {
  const Bytes page = pread_bytes(path, block * page_size, page_size);
  EXPECT_TRUE(usual_checksum.verify(page, block)) << "block " << block;
  return counter_in(page);
}

class Writing : public Rig {
 protected:
  Writing() {
    io = tap.on(io);
    file_options.mode = OpenMode::create;
    open(16, 0);
    file.extend(40).value();
  }

  void fail(IoOperation operation, int error) {
    tap.on_completion = [=](const IoRequest& request, IoCompletion& completion) {
      if (request.operation == operation && error != 0)
        completion = {.id = request.id, .error = error};
    };
  }
};

TEST_P(EveryMethod, WritesAFileLargerThanThePool) {
  file_options.mode = OpenMode::create_new;
  open_pool(32);
  file = open_file(path);
  EXPECT_EQ(file.extend(100).value(), 0);
  EXPECT_EQ(file.extend(201).value(), 100);
  for (const BlockNumber block : ascending(0, 300))
    add_to_counter(file.write(block).value(), block + 1);
  EXPECT_EQ(pool.stats().io.reads, 0);  // New pages are zeros without I/O.
  EXPECT_LT(pool.stats().io.writes, 100);
  pool.close().value();
  for (const BlockNumber block : ascending(0, 300))
    ASSERT_EQ(stored_counter(path, block), block + 1);
  EXPECT_EQ(pread_bytes(path, 300 * page_size, page_size), Bytes(page_size));
}

TEST_P(EveryMethod, Invariant9_NoChangeIsLostAmongWritersReadersAndCheckpoints) {
  constexpr BlockNumber pages = 48;
  constexpr std::size_t writers = 4;
  constexpr std::size_t changes = 300;
  file_options.mode = OpenMode::create;
  open(16, 0);
  file.extend(pages).value();
  on_threads(writers + 2, [&](std::size_t index) {
    if (index < writers) {
      for (const BlockNumber block : random_blocks(changes, pages, index)) {
        add_to_counter(file.write(block).value());
      }
    } else if (index == writers) {
      for (int i = 0; i < 5; ++i) pool.checkpoint().value();
    } else {
      ReadStream stream = file.stream(random_blocks(changes, pages, index)).value();
      while (auto pin = stream.next()) {
        const ReadGuard page = std::move(*pin).value().read();
        EXPECT_LE(counter_in(page.bytes()), writers * changes);
      }
    }
  });
  pool.checkpoint().value();

  std::vector<std::uint64_t> expected(pages);
  for (std::size_t index = 0; index < writers; ++index) {
    for (const BlockNumber block : random_blocks(changes, pages, index)) ++expected[block];
  }
  for (const BlockNumber block : ascending(0, pages))
    EXPECT_EQ(stored_counter(path, block), expected[block]);
}

TEST_F(Writing, Invariant9_APageChangedDuringItsWriteStaysDirty) {
  add_to_counter(file.write(0).value());
  tap.before_wait = [&, first = true](const IoRequest&) mutable {
    if (std::exchange(first, false)) add_to_counter(file.write(0).value());
  };
  pool.checkpoint().value();
  EXPECT_EQ(stored_counter(path, 0), 1);
  pool.checkpoint().value();
  EXPECT_EQ(stored_counter(path, 0), 2);
}

TEST_F(Writing, Invariant9_AFailedWriteReachesACallerAndCanBeRetried) {
  for (const BlockNumber block : ascending(0, 16)) add_to_counter(file.write(block).value());
  fail(IoOperation::write, ENOSPC);
  for (const std::error_code code : {code_of(file.pin(20)), code_of(pool.checkpoint()),
                                     code_of(file.close()), code_of(pool.close())}) {
    EXPECT_EQ(code, std::errc::no_space_on_device);
  }
  fail(IoOperation::write, 0);
  const std::size_t before = tap.requests(IoOperation::write).size();
  pool.close().value();
  EXPECT_EQ(tap.requests(IoOperation::write).size(), before + 1);
}

TEST_F(Writing, Invariant10_ACheckpointSyncsTheFileAndOnceItsDirectory) {
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), 2);
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), 2);

  add_to_counter(file.write(0).value());
  EXPECT_TRUE(can_pin_every_frame());  // That evicted it.
  EXPECT_EQ(stored_counter(path, 0), 1);
  pool.checkpoint().value();
  EXPECT_EQ(tap.requests(IoOperation::sync).size(), 3);
}

TEST_F(Writing, Invariant10_AFailedSyncIsNeverFollowedByASuccess) {
  fail(IoOperation::sync, EIO);
  EXPECT_EQ(code_of(pool.checkpoint()), std::errc::io_error);
  fail(IoOperation::sync, 0);
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::sync_failed);
  EXPECT_EQ(code_of(file.close()), Errc::sync_failed);
}

TEST_F(Writing, Invariant10_ACheckpointTellsOfAFileWhoseCloseFailedMeanwhile) {
  File other = open_file(dir / "other");
  add_to_counter(file.write(0).value());
  std::error_code of_close;
  tap.before_wait = [&](const IoRequest& request) {
    if (request.operation != IoOperation::write) return;
    fail(IoOperation::sync, EIO);
    of_close = code_of(other.close());
    fail(IoOperation::sync, 0);
  };
  EXPECT_EQ(code_of(pool.checkpoint()), Errc::sync_failed);
  EXPECT_EQ(of_close, std::errc::io_error);
}

TEST_F(Writing, Invariant10_APoolThatStaysOpenStillTellsOfAFailedSync) {
  File other = open_file(dir / "other");
  other.extend(1).value();
  std::vector<Result<Pin>> pins;  // Only the file that is not being synced can give one.
  tap.on_completion = [&](const IoRequest& request, IoCompletion& completion) {
    completion = {.id = request.id, .error = EIO};
    for (const File* each : {&file, &other}) pins.push_back(each->pin(0));
  };
  EXPECT_EQ(code_of(pool.close()), std::errc::io_error);
  EXPECT_EQ(std::ranges::count(pins, true, &Result<Pin>::has_value), 1);
}

TEST_F(Writing, ACloseWhosePagesWereDiscardedMeanwhileDoesNotSucceed) {
  add_to_counter(file.write(0).value());
  std::jthread discarder;
  tap.before_wait = [&](const IoRequest&) {
    discarder = std::jthread([&] { EXPECT_TRUE(file.discard()); });
    wait_until([&] { return code_of(file.stream(Blocks{})) == Errc::closed; });
  };
  EXPECT_EQ(code_of(file.close()), Errc::closed);
}

TEST_F(Writing, AThreadWhoseLatchACheckpointAwaitsCanCloseAnotherFile) {
  File other = open_file(dir / "other");
  add_to_counter(other.write(other.extend(1).value()).value());
  add_to_counter(file.write(0).value());
  WriteGuard held = file.write(1).value();
  held.mark_dirty();
  const std::jthread checkpointer([&] { EXPECT_TRUE(pool.checkpoint()); });
  wait_until([&] { return pool.stats().io.writes > 0; });  // It empties its lane before it waits.
  add_to_counter(other.write(0).value());
  EXPECT_TRUE(other.close());
  held.release();
}

TEST_F(Writing, ACheckpointByTheHolderOfADirtyPageIsAnErrorNotAHang) {
  WriteGuard page = file.write(7).value();
  page.mark_dirty();
  EXPECT_THAT(message_of(pool.checkpoint()),
              HasSubstr("table.dat block 7: cannot checkpoint: this thread"));
  EXPECT_EQ(code_of(file.close()), Errc::page_held);
  EXPECT_EQ(code_of(pool.close()), Errc::page_held);
  const Pin pin = std::move(page).unlatch();
  EXPECT_TRUE(pool.checkpoint());
}

TEST_F(Writing, DiscardDropsDirtyPagesAndDropCleanPagesKeepsThem) {
  add_to_counter(file.write(0).value());
  file.drop_clean_pages().value();
  {
    const ReadGuard page = file.read(0).value();
    EXPECT_EQ(counter_in(page.bytes()), 1);
  }
  file.discard().value();
  EXPECT_EQ(stored_counter(path, 0), 0);
}

TEST_F(Writing, ExtendIsAtomicAcrossThreads) {
  std::array<std::atomic<int>, 160> owners{};
  on_threads(4, [&](std::size_t) {
    for (int i = 0; i < 10; ++i) {
      const BlockNumber first = file.extend(3).value();
      for (BlockNumber block = first; block < first + 3; ++block) EXPECT_EQ(++owners.at(block), 1);
    }
  });
  EXPECT_EQ(std::filesystem::file_size(path), 160 * page_size);
  EXPECT_EQ(code_of(file.extend(~0ULL)), std::errc::file_too_large);
}

}  // namespace
}  // namespace pageio::test
