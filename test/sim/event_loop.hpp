// One thread's event loop, on a CompletionQueue.
#pragma once

#include <pageio/completion_queue.hpp>

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "os/event.hpp"
#include "os/primitives.hpp"
#include "sim/scheduler.hpp"

namespace pageio::sim {

// Each operation calls `use` with its page, or adds to the errors that `run` returns.
class EventLoop {
 public:
  void read(const File& file, BlockNumber block, auto use) {
    add(queue_.read(file, block, ++tag_), use);
  }
  void write(const File& file, BlockNumber block, auto use) {
    add(queue_.write(file, block, ++tag_), use);
  }
  void next(ReadStream& stream, auto use) { add(queue_.next(stream, ++tag_), use); }
  void checkpoint(const BufferPool& pool, auto use) {
    add(queue_.checkpoint(pool, {}, ++tag_), use);
  }

  // Cancels some of the operations, each at a random moment, and runs the others.
  std::vector<std::error_code> cancel_some_and_run() {
    for (std::uint64_t tag = 1; tag <= tag_; ++tag) {
      if (!pending_.contains(tag) || prng().below(4) != 0) continue;
      os::sleep_for(random_time(std::chrono::nanoseconds(50), std::chrono::microseconds(500)));
      if (prng().coin()) collect_what_is_ready();
      pending_.erase(tag);
    }
    return run();
  }

  std::vector<std::error_code> run() {
    while (!pending_.empty()) {
      pollfd watched{.fd = queue_.descriptor(), .events = 0, .revents = 0};
      os::wait_readable(std::span(&watched, 1), {});
      collect_what_is_ready();
    }
    return std::exchange(errors_, {});
  }

 private:
  template <class T, class Use>
  void add(Pending<T> started, Use use) {
    pending_[tag_] = [this, use, own = std::make_shared<Pending<T>>(std::move(started))] {
      std::optional<Result<T>> result = own->collect();
      if (!result) return false;
      if (!*result) {
        errors_.push_back(result->error().code());
      } else if constexpr (std::same_as<T, void>) {
        use();
      } else {
        use(std::move(**result));
      }
      return true;
    };
  }

  void collect_what_is_ready() {
    std::array<std::uint64_t, 8> tags{};
    for (const std::uint64_t tag : std::span(tags).first(queue_.ready(tags))) {
      if (pending_.at(tag)()) pending_.erase(tag);
    }
  }

  const CompletionQueue queue_ = CompletionQueue::open().value();
  std::uint64_t tag_ = 0;
  std::map<std::uint64_t, std::function<bool()>> pending_;  // Each says whether it has ended.
  std::vector<std::error_code> errors_;
};

}  // namespace pageio::sim
