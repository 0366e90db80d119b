// CompletionQueue, on every method.
#include <thread>

#include "support/awaiting.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, AnAwaitedReadGivesItsPageOrItsWholeError) {
  open(64, 10);
  flip_bit(path, 7 * page_size);
  const CompletionQueue queue = CompletionQueue::open().value();
  EXPECT_FALSE(is_readable(queue));
  for (int visit = 0; visit < 2; ++visit)
    EXPECT_TRUE(is_page(await(queue, queue.read(file, 3, 0)).value(), 3));
  EXPECT_THAT(message_of(await(queue, queue.pin(file, 7, 0))),
              HasSubstr(path.string() + " block 7: checksum is"));
  EXPECT_EQ(code_of(await(queue, queue.pin(file, 10, 0))), Errc::out_of_range);
  EXPECT_EQ(code_of(await(queue, queue.write(file, 3, 0))), Errc::read_only);
  EXPECT_EQ(code_of(await(queue, queue.write(file.pin(3).value(), 0))), Errc::read_only);
  EXPECT_EQ(code_of(await(queue, queue.read(File(), 3, 0))), Errc::closed);
  EXPECT_FALSE(is_readable(queue));
  EXPECT_EQ(file.stats().cache.hits, 2);
  EXPECT_EQ(file.stats().cache.misses, 2);
}

// As asyncio and Asio do, it takes all the tags first, and collects afterwards.
TEST_P(EveryMethod, FarMoreAwaitedReadsThanFramesReadEachPageOnce) {
  constexpr BlockNumber pages = 600;
  io.max_requests = 8;
  open(16, pages);
  const CompletionQueue queue = CompletionQueue::open().value();
  std::vector<Pending<ReadGuard>> reads;
  for (const BlockNumber block : ascending(0, pages))
    reads.push_back(queue.read(file, block, block));
  std::vector<std::uint64_t> tags(pages);
  std::size_t tags_seen = 0;
  for (BlockNumber left = pages; left > 0;) {
    ASSERT_TRUE(is_readable(queue, -1));
    for (const std::uint64_t tag : std::span(tags).first(queue.ready(tags))) {
      ++tags_seen;
      const std::optional<Result<ReadGuard>> page = reads.at(tag).collect();
      if (!page) continue;
      ASSERT_TRUE(is_page(page->value(), tag));
      --left;
    }
  }
  EXPECT_EQ(pool.stats().io.reads, pages);
  EXPECT_LT(tags_seen, 5 * pages);
}

TEST_P(EveryMethod, APageThatWaitsToBeCollectedOutlastsOtherMissesUntilItIsCancelled) {
  open(32, 600);
  const CompletionQueue queue = CompletionQueue::open().value();
  for (BlockNumber block = 2; block < 100; ++block) file.pin(block).value();
  Pending<Pin> kept = queue.pin(file, 0, 0);
  Pending<Pin> cancelled = queue.pin(file, 1, 1);
  wait_until([&] { return file.requests_in_flight().empty(); });
  cancelled.cancel();
  for (BlockNumber block = 100; block < 600; ++block) file.pin(block).value();
  EXPECT_FALSE(file.try_pin(1));
  const std::uint64_t reads = file.stats().io.reads;
  EXPECT_TRUE(is_page(await(queue, std::move(kept)), 0));
  EXPECT_EQ(file.stats().io.reads, reads);
}

TEST_P(EveryMethod, Invariant7_ReadsThatAreNotCollectedLeaveHalfOfThePoolToOthers) {
  open(64, 600);
  const CompletionQueue queue = CompletionQueue::open().value();
  std::vector<Pending<Pin>> reads;
  for (const BlockNumber block : ascending(100, 600))
    reads.push_back(queue.pin(file, block, block));
  for (const BlockNumber block : ascending(0, 32)) file.pin(block).value();
  for (const BlockNumber block : ascending(0, 32)) EXPECT_TRUE(file.try_pin(block));
}

TEST_P(EveryMethod, AwaitedChangesAreStoredThroughEvictionsAFlushAndACheckpoint) {
  file_options.mode = OpenMode::create;
  open(16, 0);
  file.extend(100).value();
  const CompletionQueue queue = CompletionQueue::open().value();
  for (const std::uint64_t round : {1U, 2U}) {
    for (const BlockNumber block : ascending(0, 100))
      add_to_counter(await(queue, queue.write(file, block, 0)).value());
    std::uint64_t synced = 0;
    const auto note = [&](const CheckpointProgress& now) { synced = now.files_synced; };
    await(queue,
          round == 1 ? queue.flush(file, 0) : queue.checkpoint(pool, {.on_progress = note}, 0))
        .value();
    EXPECT_EQ(synced, round - 1);
    for (const BlockNumber block : ascending(0, 100)) EXPECT_EQ(stored_counter(path, block), round);
  }
}

TEST_P(EveryMethod, AnAwaitedStreamLooksAheadAndLosesNoPageToCancellations) {
  open(256, 400);
  const CompletionQueue queue = CompletionQueue::open().value();
  for (const bool by_callback : {false, true}) {
    BlockCallback callback = [next = BlockNumber{0}]() mutable -> NextBlock {
      if (next == 401) return std::nullopt;
      return StreamItem{.block = next++, .tag = next};
    };
    ReadStream stream =
        (by_callback ? file.stream(std::move(callback)) : file.stream(BlockRange::between(0, 401)))
            .value();
    const std::uint64_t reads = pool.stats().io.reads;
    for (const BlockNumber block : ascending(0, 400)) {
      if (block % 3 == 0) queue.next(stream, 0).cancel();
      Result<Pin> page = block % 50 == 49 ? next_of(stream) : await(queue, queue.next(stream, 0));
      ASSERT_EQ(page.value().tag(), by_callback ? block + 1 : 0);
      ASSERT_TRUE(is_page(std::move(page), block));
    }
    queue.next(stream, 0).cancel();
    EXPECT_EQ(code_of(await(queue, queue.next(stream, 0))), Errc::out_of_range);
    EXPECT_FALSE(await(queue, queue.next(stream, 0)).value());
    EXPECT_LT(pool.stats().io.reads - reads, 100);
    file.drop_clean_pages().value();
  }
}

class Queue : public Rig {
 protected:
  Queue() {
    file_options.mode = OpenMode::read_write;
    open(16, 40);
  }

  CompletionQueue queue = CompletionQueue::open().value();
};

TEST_F(Queue, EachCallCanBeMadeOnAnotherThread) {
  WriteGuard held = file.write(1).value();
  Pending<WriteGuard> pending;
  std::jthread([&] { pending = queue.write(file.pin(1).value(), 77); }).join();
  std::jthread([&] { EXPECT_FALSE(pending.collect()); }).join();
  std::jthread([&] { held.release(); }).join();
  std::jthread([&] { EXPECT_EQ(next_tag(queue), 77); }).join();
  std::jthread([&] { held = result_of(pending).value(); }).join();
  EXPECT_FALSE(pending);
  EXPECT_EQ(code_of(result_of(pending)), std::errc::operation_canceled);
  add_to_counter(std::move(held));
  EXPECT_TRUE(file.close());
}

TEST_F(Queue, CancellingAtAnyStageLeavesNothingHeldAndNoTag) {
  for (int stage = 0; stage < 4; ++stage) {
    ReadGuard held = stage > 0 ? file.read(1).value() : ReadGuard();
    Pending<WriteGuard> pending = queue.write(file, 1, 0);
    if (stage > 1) {
      EXPECT_FALSE(pending.collect());  // It is in the latch's queue.
    }
    if (stage > 2) held.release();  // Its turn has come.
    pending.cancel();
    held.release();
    EXPECT_TRUE(file.drop_clean_pages());
    std::array<std::uint64_t, 1> tag{};
    EXPECT_EQ(queue.ready(tag), 0);
    EXPECT_FALSE(is_readable(queue));
  }
}

// As when a loop is stopped, and the pool goes before it.
TEST_F(Queue, AWriterThatIsNeverCollectedKeepsNoChangeFromTheDisk) {
  const std::array before{stored_counter(path, 0), stored_counter(path, 1)};
  std::vector<Pending<WriteGuard>> waiting;
  for (const BlockNumber block : ascending(0, 2)) {
    WriteGuard held = file.write(block).value();
    EXPECT_FALSE(waiting.emplace_back(queue.write(file, block, 0)).collect());
    add_to_counter(std::move(held));
    if (block == 0) pool.checkpoint().value();
  }
  EXPECT_EQ(stored_counter(path, 0), before[0] + 1);
  pool = {};
  EXPECT_EQ(stored_counter(path, 1), before[1] + 1);
  for (auto& pending : waiting) EXPECT_EQ(code_of(result_of(pending)), Errc::closed);
}

TEST_F(Queue, OperationsGetALatchInTurnAndOnlyTheNextIsWoken) {
  WriteGuard held = file.write(1).value();
  std::vector<Pending<WriteGuard>> waiting;
  for (const std::uint64_t tag : ascending(0, 5))
    EXPECT_FALSE(waiting.emplace_back(queue.write(file, 1, tag)).collect());
  std::array<std::uint64_t, 5> tags{};
  for (const std::uint64_t tag : ascending(0, 5)) {
    held.release();
    ASSERT_EQ(queue.ready(tags), 1);
    EXPECT_EQ(tags[0], tag);
    held = result_of(waiting[tag]).value();
  }
}

TEST_F(Queue, APageIsReadAgainIfAnAbandonedOverwriteTookItsPlace) {
  Pending<ReadGuard> pending = queue.read(file, 3, 0);
  next_tag(queue);
  file.drop_clean_pages().value();
  file.overwrite(3).value().abandon().value();
  std::optional<Result<ReadGuard>> page = pending.collect();
  EXPECT_TRUE(is_page((page ? *std::move(page) : await(queue, std::move(pending))).value(), 3));
}

TEST_F(Queue, AStopEndsACheckpointThatWaitsForALatch) {
  WriteGuard held = file.write(1).value();
  held.mark_dirty();
  std::stop_source stop;
  Pending<void> pending = queue.checkpoint(pool, {.stop_token = stop.get_token()}, 0);
  wait_until_others_sleep();
  stop.request_stop();
  EXPECT_EQ(code_of(await(queue, std::move(pending))), std::errc::operation_canceled);
  held.release();
  EXPECT_TRUE(file.write(1));
  EXPECT_TRUE(pool.close());
}

TEST_F(Queue, AnotherUseOfItsStreamEndsAnOperation) {
  ReadStream stream = file.stream({5, 6, 7}).value();
  Pending<Pin> first = queue.next(stream, 1);
  Pending<Pin> second = queue.next(stream, 2);
  EXPECT_EQ(code_of(result_of(first)), std::errc::operation_canceled);
  EXPECT_TRUE(is_page(next_of(stream), 5));
  EXPECT_EQ(code_of(await(queue, std::move(second))), std::errc::operation_canceled);
  Pending<Pin> third = queue.next(stream, 3);
  stream = {};
  EXPECT_EQ(code_of(await(queue, std::move(third))), std::errc::operation_canceled);
}

TEST_F(Queue, AnOperationOutlivesItsQueueAndItsPool) {
  file.pin(1).value();
  Pending<Pin> pending = queue.pin(file, 1, 0);
  queue = {};
  file = {};
  pool = {};
  EXPECT_EQ(code_of(result_of(pending)), Errc::closed);
}

TEST_F(Queue, AForkedChildCannotUseItsParents) {
  Pending<Pin> pending = queue.pin(file, 1, 0);
  in_own_process([&] {
    EXPECT_EQ(queue.descriptor(), -1);
    EXPECT_EQ(code_of(result_of(pending)), Errc::wrong_process);
    const CompletionQueue own = CompletionQueue::open().value();
    EXPECT_EQ(code_of(await(own, own.pin(file, 1, 0))), Errc::wrong_process);
  });
  EXPECT_TRUE(is_page(await(queue, std::move(pending)), 1));
}

}  // namespace
}  // namespace pageio::test
