// One io_uring, which its thread makes, uses and closes.
//
// The kernel finishes a request on the thread that submitted it, and tears a ring down on every
// thread that has used it. It interrupts those threads to do so, so that their epoll_wait fails and
// their writes to sockets come back short. That is why no thread of the host ever touches a ring.
// It also gives invariant 2: a request finishes whatever its issuer does next.
//
// Registered buffers are not used, because they need locked memory.
#pragma once

#include <liburing.h>

#include <pageio/io_method.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "io/methods/bounce_buffers.hpp"
#include "os/event.hpp"
#include "workers/work_queue.hpp"

namespace pageio::detail {

// For one thread.
class Ring {
 public:
  // `wake_up` ends a wait in `turn`.
  Ring(const MethodContext& context, const wire::WorkQueue& queue, const os::EventFd& wake_up)
      : context_(context), queue_(queue), wake_up_(wake_up) {}
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  Result<void> open();       // Fails with an errno.
  static bool is_allowed();  // It makes no ring.

  // Whether spinning for work pays. It does not if the device has plenty to do. And a buffered
  // request may be with one of the kernel's threads, which then needs this CPU.
  [[nodiscard]] bool should_spin() const { return !is_deep() && buffered_in_flight_ == 0; }

  // Whether a turn is worth taking now.
  [[nodiscard]] bool has_work() const { return has_a_batch() || has_completions(); }

  // Submits a batch from the queue, and finishes the requests that are complete. Returns how many
  // those were. With `wait` it first sleeps until there is one, unless it had anything to submit.
  std::uint32_t turn(bool wait);

 private:
  static constexpr std::uint32_t batch_requests = 16;

  [[nodiscard]] bool is_deep() const { return in_flight_ >= 4 * batch_requests; }
  [[nodiscard]] bool has_completions() const;
  [[nodiscard]] bool has_a_batch() const;
  void prepare(const IoRequest& request, std::span<iovec>& room);
  std::uint32_t take_back_refused();
  std::uint32_t reap();
  void finish(std::uint64_t user_data, int result, bool is_last);

  const MethodContext& context_;
  const wire::WorkQueue& queue_;
  const os::EventFd& wake_up_;
  std::unique_ptr<BounceBuffers> buffers_;
  std::uint32_t in_flight_ = 0;
  std::uint32_t buffered_in_flight_ = 0;
  io_uring ring_{};
  os::Descriptor descriptor_;
  bool hears_wake_ups_ = false;
  // The kernel copies these during the submission (IORING_FEAT_SUBMIT_STABLE).
  std::array<iovec, std::size_t{batch_requests} * max_request_pages> vectors_;
};

}  // namespace pageio::detail
