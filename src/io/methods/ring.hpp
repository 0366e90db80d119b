// One io_uring that any thread may fill or drain.
//
// Invariant 2: a request finishes without its issuer. The kernel posts a completion from the thread
// that submitted the request, and wakes that thread if it sleeps. If it is running, a plain ring
// interrupts its CPU, which costs about a sixth of a deep stream's CPU time. So the ring is set up
// with COOP_TASKRUN, under which the completion waits until that thread next enters the kernel. A
// thread that only computes would then hold up another that waits for its read, until the next
// timer tick or, on a CPU without ticks, for ever. So a waiter that has slept for a while
// interrupts the process's running threads itself.
//
// DEFER_TASKRUN allows no such remedy. Registered buffers are not used: they need locked memory.
#pragma once

#include <liburing.h>

#include <pageio/io_method.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "io/methods/pending_set.hpp"
#include "os/descriptor.hpp"
#include "os/lock.hpp"

namespace pageio::detail {

class Ring {
 public:
  static constexpr unsigned max_submission = 64;

  struct Submission {
    const IoRequest* request;
    bool in_background;  // On a kernel thread, even if the page cache could serve it at once.
  };

  // Fails with an errno.
  static Result<std::unique_ptr<Ring>> create(const MethodContext& context);

  explicit Ring(const MethodContext& context)
      : memory_(context.memory), pending_(context.max_requests) {}
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Takes up to max_submission reads and writes. Returns how many, from the first, the kernel took.
  std::size_t submit(std::span<const Submission> submissions);

  [[nodiscard]] bool holds(RequestId id) const { return pending_.contains(id); }
  [[nodiscard]] bool has_requests() const { return in_flight_.load(std::memory_order_relaxed) > 0; }

  // As IoMethod's.
  std::size_t poll(std::span<IoCompletion> out);
  std::size_t wait(RequestId id, std::span<IoCompletion> out);

 private:
  std::size_t reap(std::span<IoCompletion> out) REQUIRES(reap_mutex_);
  void sleep_in_kernel();

  std::span<std::byte> memory_;
  io_uring ring_{};
  os::Descriptor descriptor_;
  PendingSet pending_;
  os::Atomic<std::size_t> in_flight_{0};
  os::Atomic<std::uint32_t> last_submitter_{0};  // Its os::thread_number.

  os::Mutex submit_mutex_{os::LockRank::inside_method};
  // The kernel copies these during the submission (IORING_FEAT_SUBMIT_STABLE).
  std::array<iovec, std::size_t{max_submission} * max_request_pages> vectors_
      GUARDED_BY(submit_mutex_);

  // One thread at a time sleeps in the kernel. Nobody reaps meanwhile, or it could sleep for ever.
  os::Mutex reap_mutex_{os::LockRank::inside_method};
  os::CondVar sleeper_returned_;
  bool has_sleeper_ GUARDED_BY(reap_mutex_) = false;
};

}  // namespace pageio::detail
