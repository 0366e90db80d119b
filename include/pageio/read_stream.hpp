// Scans: say which blocks you will want, and the stream reads them before you ask.
#pragma once

#include <pageio/io_options.hpp>
#include <pageio/page.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

namespace pageio {

class File;

namespace detail {
class Stream;
struct StreamAccess;
}  // namespace detail

struct StreamOptions {
  // The most reads in flight, up to max_io_concurrency. Within it the stream looks only as far
  // ahead as it must. 0 turns look-ahead, advice and merging off.
  std::uint32_t io_concurrency = 256;

  // The largest merged read. It is rounded down to whole pages, from 1 to 128 of them.
  std::size_t combine_limit_bytes = std::size_t{128} << 10;

  // Reads that go to the device merge across gaps up to this size. The gaps' bytes are dropped.
  std::size_t max_gap_bytes = std::size_t{8} << 10;

  // False lets pages that have arrived overtake those that have not.
  bool ordered = true;

  // Says that the consumer will take every block. The stream then starts with its full look-ahead,
  // and not with the few blocks that suit a scan which may stop early.
  bool all_needed = false;
};

// Consecutive blocks, ascending.
class BlockRange {
 public:
  // From `first` up to, but not including, `end`.
  static constexpr BlockRange between(BlockNumber first, BlockNumber end) {
    BlockRange range;
    range.first_ = first;
    range.end_ = end;
    return range;
  }

  [[nodiscard]] constexpr BlockNumber first() const { return first_; }
  [[nodiscard]] constexpr BlockNumber end() const { return end_; }

 private:
  constexpr BlockRange() = default;  // One of two numbers would make stream({3, 7}) ambiguous.

  BlockNumber first_ = 0;
  BlockNumber end_ = 0;
};

struct StreamItem {
  BlockNumber block = 0;
  std::uint64_t tag = 0;       // Comes back with the page.
  const File* file = nullptr;  // Null: the file that made the stream. The pointer is not kept.
};

// What a stream's callback returns: a block or an item, std::nullopt for the end, or an Error. It
// converts from each of these, and from a std::optional or a Result of them.
class NextBlock {
 public:
  NextBlock(BlockNumber block) : state_(StreamItem{.block = block}) {}
  NextBlock(const StreamItem& item) : state_(item) {}
  NextBlock(std::nullopt_t /*end*/) {}
  NextBlock(Error error) : state_(std::move(error)) {}
  template <class T>
  NextBlock(std::optional<T> next)
      : NextBlock(next ? NextBlock(*std::move(next)) : NextBlock(std::nullopt)) {}
  template <class T>
  NextBlock(Result<T> next)
      : NextBlock(next ? NextBlock(*std::move(next)) : NextBlock(next.error())) {}

 private:
  friend struct detail::StreamAccess;

  std::variant<std::monostate, StreamItem, Error> state_;
};

// Any callable that returns what NextBlock converts from; it may be move-only.
//
// Unless a step is awaited, it runs only inside ReadStream::next, on that thread. It is some blocks
// ahead of the results. It may read pages, but must not use its own stream. An error is delivered
// in its turn, and only then is the callback asked again. After the end it is not asked again
// before a `reset`. An exception comes in its turn too: `next` throws it after the pages that were
// supplied before it.
class BlockCallback {
 public:
  template <class F>
    requires std::convertible_to<std::invoke_result_t<F&>, NextBlock>
  BlockCallback(F function)
      : function_(new F(std::move(function)), [](void* f) { delete static_cast<F*>(f); }),
        call_([](void* f) -> NextBlock { return (*static_cast<F*>(f))(); }) {}

 private:
  friend struct detail::StreamAccess;

  std::unique_ptr<void, void (*)(void*)> function_;
  NextBlock (*call_)(void*);
};

// Gives exactly one result for each block supplied, repeats and failures included, and in order
// unless the options say otherwise. Made by File::stream or BufferPool::stream.
//
// One thread at a time may use a stream. It pins nothing between calls, so an idle one holds up
// nobody. It may outlive its files and its pool: the remaining blocks then give `closed`. In a
// forked child it gives `wrong_process` once, and ends.
//
// CompletionQueue::next awaits a page, and then the callback runs on a thread of the pool's.
class PAGEIO_API ReadStream {
 public:
  ReadStream() noexcept;  // A stream that has ended.
  ReadStream(ReadStream&& other) noexcept;
  ReadStream& operator=(ReadStream&& other) noexcept;
  ~ReadStream();  // Does not wait for I/O.

  // The next page, or std::nullopt at the end. May block on I/O. A failure does not end the
  // stream. It is any of File::pin's or the callback's, or invalid_argument for an item that names
  // no file of this pool.
  [[nodiscard]] std::optional<Result<Pin>> next();

  // Starts a range or a list again, or asks the callback afresh. Keeps what the stream learned
  // about how far to look ahead. Neither allocates nor waits for I/O.
  void reset() noexcept;

  [[nodiscard]] StreamStats stats() const noexcept;

 private:
  friend struct detail::StreamAccess;

  std::unique_ptr<detail::Stream> stream_;
};

}  // namespace pageio
