// Awaiting pages, latches, streams and checkpoints from any event loop. docs/reference/awaiting.md
// is the manual.
//
//   1. Start an operation, with a tag of your choice.
//   2. When the queue's descriptor is readable, `ready` gives the tags that are worth a look.
//   3. `collect` gives the result, or nothing if the tag is to come again.
//
// No call here waits for I/O or a latch, and none depends on which thread makes it.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace pageio {
namespace detail {

class Operation;
class ReadyList;

// A page comes with the hold that was asked for. Its frame is null if there is none.
PAGEIO_API std::optional<Result<PageRef>> collect(std::shared_ptr<Operation>& operation);
PAGEIO_API void cancel(std::shared_ptr<Operation>& operation) noexcept;

}  // namespace detail

// An operation that has been started. Move-only, and for one thread at a time. It may outlive its
// queue, file, stream and pool, and then gives its result, `closed` or operation_canceled.
template <class T>
class [[nodiscard]] Pending {
 public:
  using value_type = T;

  Pending() noexcept = default;
  explicit Pending(std::shared_ptr<detail::Operation> started) : operation_(std::move(started)) {}
  Pending(Pending&& other) noexcept = default;
  Pending& operator=(Pending&& other) noexcept {
    Pending previous(std::move(other));
    operation_.swap(previous.operation_);
    return *this;
  }
  ~Pending() { cancel(); }

  // False once the result has been collected, or the operation cancelled.
  explicit operator bool() const noexcept { return operation_ != nullptr; }

  // The result that the blocking call would give, or nothing if the operation must wait on. A page
  // is pinned and latched only here, and stays pinned while the operation waits for its latch. You
  // may call it before the tag has come, to take a hit at once. An empty handle gives
  // operation_canceled.
  [[nodiscard]] std::optional<Result<T>> collect() {
    std::optional<Result<detail::PageRef>> outcome = detail::collect(operation_);
    if (!outcome) return std::nullopt;
    if (!*outcome) return outcome->error();
    if constexpr (std::same_as<T, void>) {
      return Result<void>();
    } else {
      return T(**outcome);
    }
  }

  // Leaves nothing pinned or latched, and a stream at the page that it was to give. `ready` does
  // not give the tag afterwards. A checkpoint or a flush stops, and promises nothing.
  void cancel() noexcept {
    if (operation_) detail::cancel(operation_);
  }

 private:
  std::shared_ptr<detail::Operation> operation_;
};

// Move-only. Its members are thread-safe. One queue can serve any number of pools.
class PAGEIO_API CompletionQueue {
 public:
  // Fails with: out_of_memory, or an errno such as EMFILE.
  static Result<CompletionQueue> open();

  CompletionQueue() noexcept = default;  // It starts nothing, and gives empty handles.
  CompletionQueue(CompletionQueue&& other) noexcept = default;
  CompletionQueue& operator=(CompletionQueue&& other) noexcept = default;

  // It is readable while `ready` has a tag to give. Poll it, but do not read or close it.
  [[nodiscard]] int descriptor() const noexcept;

  // Fills in tags, the oldest first, and returns their number. Once that is less than there is room
  // for, the descriptor becomes readable anew for the next tag, as an edge-triggered loop needs.
  //
  // Collect or cancel each of these operations. Others may be in line behind it, for a frame or a
  // latch. So a thread that has operations to collect must not block for a latch itself.
  std::size_t ready(std::span<std::uint64_t> tags) const noexcept;

  // Each of these starts the blocking call of the same name, and throws only std::bad_alloc. Every
  // other failure is the operation's result. Its tag comes at least once, even for a hit, unless it
  // is collected first. That can be before the call has returned.
  Pending<Pin> pin(const File& file, BlockNumber block, std::uint64_t tag) const;
  Pending<ReadGuard> read(const File& file, BlockNumber block, std::uint64_t tag) const;
  Pending<WriteGuard> write(const File& file, BlockNumber block, std::uint64_t tag) const;

  // These wait for the latch of a page that you have pinned. The pin goes with the operation.
  Pending<ReadGuard> read(Pin page, std::uint64_t tag) const;
  Pending<WriteGuard> write(Pin page, std::uint64_t tag) const;

  // At the stream's end, the result is an empty pin. Any other use of the stream meanwhile, but for
  // `stats`, ends the operation with operation_canceled. A callback runs on a thread of the pool's,
  // and `reset`, `next` and the stream's destructor wait for a call of it that is running.
  Pending<Pin> next(ReadStream& stream, std::uint64_t tag) const;

  // These wait for exclusive latches on dirty pages, whoever has them. `on_progress` runs on a
  // thread of the pool's. Cancelling waits for a call of it that is running, so it must not cancel.
  // If it throws, the result is callback_failed.
  Pending<void> flush(const File& file, std::uint64_t tag) const;
  Pending<void> checkpoint(const BufferPool& pool, CheckpointOptions options,
                           std::uint64_t tag) const;

 private:
  std::shared_ptr<detail::ReadyList> list_;
};

}  // namespace pageio
