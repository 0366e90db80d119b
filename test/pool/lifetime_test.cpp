#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

using Lifetime = Rig;

TEST_P(EveryMethod, PoolFileStreamAndGuardCanBeDestroyedInAnyOrder) {
  make_pages(path, 200, page_size, usual_checksum);
  const std::size_t descriptors = open_descriptors(::getpid()).size();
  std::string order = "fgps";
  do {
    open_pool(128);
    file = open_file(path);
    ReadGuard guard = file.read(199).value();
    ReadStream stream = file.stream(ascending(0, 190, 2)).value();
    for (int i = 0; i < 20; ++i) next_of(stream).value();

    bool closed = false;
    for (const char part : order) {
      if (part == 'f') file = {};
      if (part == 'g') guard = {};
      if (part == 'p') pool = {};
      if (part == 's') stream = {};
      closed |= part == 'f' || part == 'p';
      if (guard) {
        ASSERT_TRUE(is_page(guard, 199)) << order;
      }
      if (const auto next = stream.next()) {
        ASSERT_EQ(code_of(*next), closed ? Errc::closed : std::error_code()) << order;
      }
    }
    ASSERT_EQ(holdings().shared_mappings, 0) << order;
    ASSERT_EQ(open_descriptors(::getpid()).size(), descriptors) << order;
  } while (std::ranges::next_permutation(order).found);
}

TEST_P(EveryMethod, CallsAfterCloseGiveClosed) {
  file_options.mode = OpenMode::read_write;
  const std::size_t descriptors = open_descriptors(::getpid()).size();
  open(64, 100);
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  for (int i = 0; i < 20; ++i) next_of(stream).value();
  pool.close().value();

  EXPECT_EQ(open_descriptors(::getpid()).size(), descriptors);
  for (const std::error_code code :
       {code_of(file.pin(0)), code_of(file.read(0)), code_of(file.write(0)),
        code_of(file.extend(1)), code_of(file.stream(Blocks{1})), code_of(file.drop_clean_pages()),
        code_of(file.close()), code_of(file.discard()), code_of(pool.open_file(path)),
        code_of(pool.checkpoint()), code_of(pool.set_io_workers(1)), code_of(pool.close()),
        code_of(next_of(stream)), code_of(File().pin(0)), code_of(BufferPool().checkpoint())}) {
    EXPECT_EQ(code, Errc::closed);
  }
}

TEST_P(EveryMethod, APoolCanEndUnderThreadsThatAreReading) {
  for (int round = 0; round < 5; ++round) {
    open(32, 200);
    std::atomic<int> pages = 0;
    on_threads(4, [&](std::size_t index) {
      if (index == 0) {
        while (pages < 100) std::this_thread::yield();
        pool = {};
        return;
      }
      std::uint64_t state = index;
      auto stream = file.stream([&] { return std::optional((state += index) % 200); });
      while (stream) {
        Result<Pin> pin = next_of(*stream);
        if (code_of(pin) == Errc::closed) break;
        const BlockNumber block = pin.value().block();
        EXPECT_TRUE(is_page(std::move(pin), block));
        ++pages;
      }
    });
  }
}

TEST_F(Lifetime, PinnedPagesKeepAFileFromClosingButAnIdleStreamDoesNot) {
  open(64, 100);
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  Pin pin = next_of(stream).value();
  for (const std::error_code code : {code_of(file.close()), code_of(file.discard()),
                                     code_of(file.drop_clean_pages()), code_of(pool.close())}) {
    EXPECT_EQ(code, Errc::busy);
  }
  EXPECT_TRUE(is_page(next_of(stream), 1));
  std::jthread([moved = std::move(pin)]() mutable { moved.release(); }).join();
  EXPECT_TRUE(pool.close());
}

TEST_F(Lifetime, AFrameThatOutlivedItsFileIsNotServedAndComesBack) {
  open(16, 40);
  ReadGuard old = file.read(3).value();
  file = {};
  flip_bit(path, 3 * page_size);
  file = open_file(path);
  EXPECT_EQ(code_of(file.pin(3)), Errc::corrupt_page);
  old.release();
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_F(Lifetime, AForkedChildThatReleasesTheLastPinUnmapsNothing) {
  open(16, 4);
  ReadGuard last = file.read(0).value();
  file = {};
  pool = {};
  in_own_process([&] {
    void* hole = const_cast<std::byte*>(last.bytes().data());
    ASSERT_EQ(::mmap(hole, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              hole);
    last.release();
    EXPECT_EQ(::msync(hole, page_size, MS_ASYNC), 0);
  });
}

TEST_P(EveryMethod, AForkedChildCannotUseOrHarmThePool) {
  file_options.mode = OpenMode::read_write;
  const std::size_t descriptors = open_descriptors(::getpid()).size();
  open(64, 100);
  ReadStream stream = file.stream(BlockRange::between(0, 100)).value();
  Pin pin = next_of(stream).value();
  in_own_process([&] {
    EXPECT_EQ(holdings().shared_mappings, 0);
    EXPECT_EQ(open_descriptors(::getpid()).size(), descriptors);
    for (const std::error_code code :
         {code_of(file.pin(0)), code_of(file.read(50)), code_of(file.extend(1)),
          code_of(file.close()), code_of(next_of(stream)), code_of(pool.open_file(path)),
          code_of(pool.checkpoint()), code_of(pool.close())}) {
      EXPECT_EQ(code, Errc::wrong_process);
    }
    EXPECT_FALSE(stream.next());
    const int own = ::dup(STDERR_FILENO);  // It has the number of one of the pool's.
    stream = {};
    file = {};
    pool = {};
    pin = {};
    EXPECT_EQ(::close(own), 0);
  });
  EXPECT_TRUE(gives(stream, ascending(1, 100)));
  EXPECT_EQ(pool.stats().workers.replaced, 0);
}

}  // namespace
}  // namespace pageio::test
