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
  virtual ~Source() = default;

  // Sets `entry` to the next block. False at the end, or with `failure` set.
  virtual bool next(Entry& entry, std::optional<Error>& failure) = 0;
  virtual void rewind() noexcept = 0;

  // Whether `next` runs the caller's code.
  [[nodiscard]] virtual bool may_block() const { return false; }

  // Whether its blocks are known to be consecutive.
  [[nodiscard]] virtual bool is_range() const { return false; }

  // A bound on the blocks of one run.
  [[nodiscard]] virtual std::uint64_t max_blocks() const = 0;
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
