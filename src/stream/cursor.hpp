#pragma once

#include <pageio/read_stream.hpp>

#include <memory>
#include <optional>

namespace pageio::detail {

// What a ReadStream forwards to. The members have its contracts.
class Cursor {
 public:
  virtual ~Cursor() = default;

  virtual std::optional<Result<Pin>> next() = 0;
  virtual void reset() noexcept = 0;
  [[nodiscard]] virtual StreamStats stats() const = 0;
};

// How the library gets at a handle's cursor, and at a callback.
struct StreamAccess {
  static std::unique_ptr<Cursor>& of(ReadStream& stream) { return stream.cursor_; }
  static auto call(BlockCallback& callback) {
    return callback.call_(callback.function_.get()).state_;
  }
};

}  // namespace pageio::detail
