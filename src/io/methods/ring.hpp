// One io_uring that any thread may fill or drain.
//
// That rules out SINGLE_ISSUER, DEFER_TASKRUN and COOP_TASKRUN, under which a read would wait for
// its issuer. Registered buffers are not used: they need locked memory, and gained nothing.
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

  std::span<std::byte> memory_;
  io_uring ring_{};
  os::Descriptor descriptor_;
  PendingSet pending_;
  os::Atomic<std::size_t> in_flight_{0};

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
