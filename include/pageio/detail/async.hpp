// What asio.hpp stands on. It is no part of the API, and may change in any release.
#pragma once

#include <pageio/buffer_pool.hpp>

#include <cstdint>
#include <memory>
#include <optional>

namespace pageio::detail {

class Pool;

// An operation's claim on a frame, from before it pins its page until its handler has run. While
// there is one, a pool without a free frame is not exhausted: other operations wait for its end.
class PAGEIO_API Transit {
 public:
  Transit() = default;
  explicit Transit(std::shared_ptr<Pool> pool, bool has_turn = false) noexcept;
  Transit(Transit&& other) noexcept = default;
  Transit& operator=(Transit&& other) noexcept;
  ~Transit();

  explicit operator bool() const noexcept { return pool_ != nullptr; }

 private:
  friend class FrameTurns;

  std::shared_ptr<Pool> pool_;      // Null if there is no claim.
  std::uint64_t ended_before_ = 0;  // How many of the pool's claims had ended when this one began.
  bool has_turn_ = false;           // It is of a miss, and its end lets the next miss begin.
};

// An operation's outcome. A page comes with the hold that was asked for, which the receiver then
// owns. Its frame is null for a checkpoint, and at the end of a stream.
using Delivery = Result<PageRef>;

class Receiver {
 public:
  // Runs once, on any thread. It must not block.
  virtual void receive(const Delivery& delivery, Transit transit) noexcept = 0;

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
  Transit transit{};  // For the outcome.
};

// Makes a guard that was delivered ready for its handler. False, and it is empty, if its file has
// been closed meanwhile.
PAGEIO_API bool adopt_on_this_thread(WriteGuard& page) noexcept;
inline bool adopt_on_this_thread(const auto& /*page*/) noexcept { return true; }

PAGEIO_API Attempt attempt_page(const File& file, BlockNumber block, Hold hold);
PAGEIO_API Attempt attempt_next(ReadStream& stream);
PAGEIO_API Attempt attempt_checkpoint(const BufferPool& pool);

}  // namespace pageio::detail
