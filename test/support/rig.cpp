#include "support/rig.hpp"

#include <algorithm>
#include <cstring>
#include <latch>
#include <random>
#include <thread>

namespace pageio::test {

Blocks ascending(BlockNumber first, BlockNumber end, BlockNumber stride) {
  Blocks blocks;
  for (BlockNumber block = first; block < end; block += stride) blocks.push_back(block);
  return blocks;
}

Blocks shuffled(Blocks blocks, std::uint64_t seed) {
  std::ranges::shuffle(blocks, std::mt19937_64(seed));
  return blocks;
}

Blocks random_blocks(std::size_t count, BlockNumber end, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Blocks blocks(count);
  std::ranges::generate(blocks, [&] { return random() % end; });
  return blocks;
}

Result<Pin> next_of(ReadStream& stream) {
  auto next = stream.next();
  if (!next) throw std::runtime_error("the stream ended early");
  return *std::move(next);
}

void on_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::latch ready(static_cast<std::ptrdiff_t>(count));
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      ready.arrive_and_wait();
      try {
        body(index);
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
    });
  }
}

void Rig::open(std::size_t frames, std::uint64_t pages) {
  make_pages(path, pages, page_bytes, file_options.checksum, file_options.first_block);
  open_pool(frames);
  file = open_file(path);
}

void Rig::open_pool(std::size_t frames) {
  pool_options.pool_bytes = frames * page_bytes;
  pool_options.page_bytes = page_bytes;
  pool_options.io = io;
  pool = BufferPool::open(pool_options).value();
}

File Rig::open_file(const std::filesystem::path& other) const {
  return pool.open_file(other, file_options).value();
}

testing::AssertionResult Rig::is_page(const ReadGuard& page, BlockNumber block,
                                      const std::filesystem::path& of) const {
  if (page.block() != block) {
    return testing::AssertionFailure() << "got block " << page.block() << " for " << block;
  }
  const Bytes stored = pread_bytes(of.empty() ? path : of, block * page_bytes, page_bytes);
  if (page.bytes().size() == page_bytes &&
      std::memcmp(page.bytes().data(), stored.data(), page_bytes) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "block " << block << " differs from the file";
}

testing::AssertionResult Rig::is_page(Result<Pin> pin, BlockNumber block,
                                      const std::filesystem::path& of) const {
  if (!pin) return testing::AssertionFailure() << pin.error().message();
  return is_page(std::move(*pin).read(), block, of);
}

testing::AssertionResult Rig::gives(ReadStream& stream, const Blocks& blocks) const {
  for (const BlockNumber block : blocks) {
    if (auto same = is_page(next_of(stream), block); !same) return same;
  }
  if (stream.next()) return testing::AssertionFailure() << "the stream goes on";
  return testing::AssertionSuccess();
}

testing::AssertionResult Rig::scans(const Blocks& blocks, const StreamOptions& options) const {
  ReadStream stream = file.stream(blocks, options).value();
  return gives(stream, blocks);
}

testing::AssertionResult can_pin_every_frame_of(const BufferPool& pool, const File& file) {
  std::vector<Pin> pins;
  for (BlockNumber block = file.block_count(); pins.size() < pool.frame_count();) {
    Result<Pin> pin = file.pin(--block);
    if (!pin)
      return testing::AssertionFailure() << "pin " << pins.size() << ": " << message_of(pin);
    pins.push_back(*std::move(pin));
  }
  return testing::AssertionSuccess();
}

void EveryMethod::SetUp() {
  io = GetParam().io;
  file_options.direct = GetParam().direct;
  if (io.method == Method::io_uring) {
    const auto trial = BufferPool::open({.pool_bytes = 1 << 20, .io = io});
    if (code_of(trial) == Errc::method_unavailable) SKIP_FOR_MISSING_FEATURE(message_of(trial));
  }
  if (file_options.direct) {
    make_pages(dir / "trial", 1, page_size, {});
    const auto trial = BufferPool::open({.pool_bytes = 1 << 20, .page_bytes = page_size})
                           ->open_file(dir / "trial", {.direct = true});
    std::filesystem::remove(dir / "trial");
    if (code_of(trial) == Errc::direct_io_unsupported) SKIP_FOR_MISSING_FEATURE(message_of(trial));
  }
}

}  // namespace pageio::test
