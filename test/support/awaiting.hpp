// Waiting for operations as an event loop does: through the descriptor, and the tags.
#pragma once

#include <poll.h>

#include <pageio/completion_queue.hpp>

#include <array>
#include <stdexcept>

namespace pageio::test {

inline bool is_readable(const CompletionQueue& queue, int timeout_ms = 0) {
  pollfd watched{.fd = queue.descriptor(), .events = POLLIN, .revents = 0};
  return ::poll(&watched, 1, timeout_ms) == 1;
}

inline std::uint64_t next_tag(const CompletionQueue& queue) {
  std::array<std::uint64_t, 1> tag{};
  while (!is_readable(queue, -1) || queue.ready(tag) == 0) {
  }
  return tag[0];
}

// For an operation that must be over.
template <class T>
Result<T> result_of(Pending<T>& pending) {
  std::optional<Result<T>> result = pending.collect();
  if (!result) throw std::logic_error("the operation is still pending");
  return *std::move(result);
}

// For the queue's only operation.
template <class T>
Result<T> await(const CompletionQueue& queue, Pending<T> pending) {
  for (;;) {
    next_tag(queue);
    if (std::optional<Result<T>> result = pending.collect()) return *std::move(result);
  }
}

}  // namespace pageio::test
