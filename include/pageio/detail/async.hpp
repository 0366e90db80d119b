// What asio.hpp stands on. It is no part of the API, and may change in any release.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <memory>
#include <optional>

namespace pageio::detail {

// An operation's outcome. A page comes with the hold that was asked for, which the receiver then
// owns. Its frame is null for a checkpoint, and at the end of a stream.
using Delivery = Result<PageRef>;

class Receiver {
 public:
  // Runs once, on any thread. It must not block.
  virtual void receive(const Delivery& delivery) noexcept = 0;

 protected:
  ~Receiver() = default;
};

// Neither member waits for I/O or a latch. Thread-safe.
class Operation {
 public:
  virtual ~Operation() = default;

  // A failure, even for want of memory, is delivered and not thrown.
  virtual void start(Receiver& receiver) = 0;

  // Delivers ECANCELED unless something has been delivered. On return, the delivery is over.
  virtual void cancel() noexcept = 0;
};

// The outcome, if it could be had at once; else an operation that has not started.
struct Attempt {
  std::optional<Delivery> outcome{};
  std::shared_ptr<Operation> operation{};
};

// So that a blocking checkpoint by the thread that is handed a guard gives page_held.
PAGEIO_API void adopt_on_this_thread(WriteGuard& page) noexcept;
inline void adopt_on_this_thread(const auto& /*page*/) noexcept {}

PAGEIO_API Attempt attempt_page(const File& file, BlockNumber block, Hold hold);
PAGEIO_API Attempt attempt_next(ReadStream& stream);
PAGEIO_API Attempt attempt_checkpoint(const BufferPool& pool);

}  // namespace pageio::detail
