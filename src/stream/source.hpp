// Where a stream's blocks come from.
#pragma once

#include <pageio/read_stream.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stream/window.hpp"

namespace pageio::detail {

class Pool;

// How the library gets at a handle's stream, and at a callback.
struct StreamAccess {
  static std::unique_ptr<Stream>& of(ReadStream& stream) { return stream.stream_; }
  static auto call(BlockCallback& callback) {
    return callback.call_(callback.function_.get()).state_;
  }
};

class Source {
 public:
  enum class Kind : std::uint8_t { range, list, callback };

  Source(Kind its_kind, std::uint64_t most) : kind(its_kind), max_blocks(most) {}
  virtual ~Source() = default;

  // Sets `entry` to the next block. False at the end, or with `failure` set.
  virtual bool next(Entry& entry, std::optional<Error>& failure) = 0;
  virtual void rewind() noexcept = 0;

  const Kind kind;
  const std::uint64_t max_blocks;  // A bound on those of one run.
};

// Fails with: invalid_argument.
Result<void> check_range(BlockRange range, const char* operation);

std::unique_ptr<Source> range_source(std::shared_ptr<OpenFile> file, BlockRange range);
std::unique_ptr<Source> list_source(std::shared_ptr<OpenFile> file,
                                    std::vector<BlockNumber> blocks);
Result<std::unique_ptr<Source>> item_source(const Pool& pool, std::span<const StreamItem> items);

// `file` is for items that name none, and may be null.
std::unique_ptr<Source> callback_source(const Pool& pool, std::shared_ptr<OpenFile> file,
                                        BlockCallback callback);

}  // namespace pageio::detail
