// File::note_write and File::refresh.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <random>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

void write_outside(const File& file, std::uint64_t offset, std::span<const std::byte> bytes) {
  const int descriptor = ::open(file.path().c_str(), O_WRONLY | O_CLOEXEC);
  EXPECT_EQ(::pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset)),
            std::ssize(bytes));
  ::close(descriptor);
  file.note_write(offset, bytes).value();
}

TEST_P(EveryMethod, APoolFollowsWritesAndCutsThatItIsToldOf) {
  file_options.checksum = Checksum::none();
  open(64, 20);
  std::mt19937 random(1);
  for (int step = 0; step < 200; ++step) {
    const BlockNumber held_block = random() % file.block_count();
    const ReadGuard held = file.read(held_block).value();
    const std::vector before(held.bytes().begin(), held.bytes().end());
    file.prefetch(BlockRange::between(0, 64)).value();
    if (step % 10 == 9) {
      const std::uint64_t bytes = (1 + (random() % 30)) * page_size;
      const BlockNumber kept = std::min(file.block_count(), bytes / page_size);
      resize_file(path, bytes);
      file.refresh(kept).value();
    } else {
      const std::vector bytes(1 + (random() % (3 * page_size)), static_cast<std::byte>(step));
      write_outside(file, random() % (30 * page_size), bytes);
    }
    ASSERT_EQ(file.size_bytes(), file_size(path));
    ASSERT_TRUE(std::ranges::equal(held.bytes(), before));
    for (BlockNumber block = random() % 3; block < file.block_count(); block += 3)
      ASSERT_TRUE(is_page(file.pin(block), block)) << step;
  }
}

TEST_P(EveryMethod, NoReadInFlightBringsBackWhatAnOutsideWriteReplaced) {
  file_options.checksum = Checksum::none();
  open(32, 48);
  std::atomic<bool> has_ended = false;
  on_threads(3, [&](std::size_t thread) {
    std::mt19937 random(thread);
    while (thread > 0 && !has_ended) {
      file.prefetch({random() % 48, random() % 48}).value();
      file.read(random() % 48).value();
    }
    for (std::uint64_t version = 1; thread == 0 && version < 500; ++version) {
      const BlockNumber block = random() % 48;
      write_outside(file, block * page_size, std::as_bytes(std::span(&version, 1)));
      const ReadGuard page = file.read(block).value();
      EXPECT_EQ(std::memcmp(page.bytes().data(), &version, sizeof version), 0);
    }
    has_ended = true;
  });
}

using OutsideChanges = Rig;

TEST_F(OutsideChanges, AreRefusedForAFileThatThePoolMayWrite) {
  file_options.mode = OpenMode::read_write;
  open(16, 4);
  EXPECT_EQ(code_of(file.refresh()), Errc::invalid_argument);
  EXPECT_THAT(message_of(file.note_write(0, {})), HasSubstr("read_only"));
}

}  // namespace
}  // namespace pageio::test
