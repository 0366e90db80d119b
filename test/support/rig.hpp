// The fixtures that most tests stand on: a file of random pages, open in a pool.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <pageio/pageio.hpp>

#include <functional>
#include <string>
#include <vector>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/system.hpp"
#include "support/tap.hpp"

namespace pageio::test {

using Blocks = std::vector<BlockNumber>;
using testing::HasSubstr;

// Long tests do less under a sanitizer.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

inline constexpr std::size_t page_size = 4096;
inline constexpr Checksum usual_checksum = Checksum::crc32c(0);

Blocks ascending(BlockNumber first, BlockNumber end, BlockNumber stride = 1);
Blocks shuffled(Blocks blocks, std::uint64_t seed);
Blocks random_blocks(std::size_t count, BlockNumber end, std::uint64_t seed);

// No code at all for a success.
template <class T>
std::error_code code_of(const Result<T>& result) {
  return result ? std::error_code() : result.error().code();
}
template <class T>
std::string message_of(const Result<T>& result) {
  return result ? "success" : result.error().message();
}

// The stream's next result. Throws at the end.
Result<Pin> next_of(ReadStream& stream);

// Runs `body(index)` on each of `count` threads, which start together.
void on_threads(std::size_t count, const std::function<void(std::size_t)>& body);

// No pin or frame has leaked if the caller can pin as many pages as there are frames.
testing::AssertionResult can_pin_every_frame_of(const BufferPool& pool, const File& file);

class Rig : public testing::Test {
 protected:
  ~Rig() override { crash(); }  // A tap's hooks and a log hook may refer to what has gone.

  // Ends the pool, if it is open, and writes nothing.
  void crash() { (void)pool.discard(); }

  // Makes the file with `pages` pages, and opens it in a pool of `frames`.
  void open(std::size_t frames, std::uint64_t pages);
  void open_pool(std::size_t frames);
  File open_file(const std::filesystem::path& other) const;

  // These compare with what pread gives.
  testing::AssertionResult is_page(const ReadGuard& page, BlockNumber block,
                                   const std::filesystem::path& of = {}) const;
  testing::AssertionResult is_page(Result<Pin> pin, BlockNumber block,
                                   const std::filesystem::path& of = {}) const;
  testing::AssertionResult gives(ReadStream& stream, const Blocks& blocks) const;  // And then ends.
  testing::AssertionResult scans(const Blocks& blocks, const StreamOptions& options = {}) const;

  testing::AssertionResult can_pin_every_frame() const {
    return can_pin_every_frame_of(pool, file);
  }

  TempDir dir;
  std::filesystem::path path = dir / "table.dat";
  std::size_t page_bytes = page_size;
  IoOptions io{.method = Method::sync};
  PoolOptions pool_options;  // For all but the sizes and `io`.
  FileOptions file_options{.checksum = usual_checksum};
  Tap tap;
  BufferPool pool;
  File file;
};

struct Variant {
  std::string name;
  IoOptions io;
  bool direct = false;
};

// Runs a test on every method, buffered and direct.
class EveryMethod : public Rig, public testing::WithParamInterface<Variant> {
 protected:
  void SetUp() override;
};

}  // namespace pageio::test
