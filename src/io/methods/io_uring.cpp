// The `io_uring` method. A request that its caller will only wait for gets a plain system call,
// which costs less than a ring. The others go on the ring of the thread that submits them.
#include <cstring>
#include <vector>

#include "base/errors.hpp"
#include "io/methods/active_threads.hpp"
#include "io/methods/cache_guess.hpp"
#include "io/methods/deferred.hpp"
#include "io/methods/methods.hpp"
#include "io/methods/ring_set.hpp"
#include "os/thread.hpp"

namespace pageio::detail {
namespace {

// From this size on, filling the page cache and copying from it on another CPU is worth the
// hand-over.
constexpr std::uint64_t background_copy_bytes = std::uint64_t{64} << 10;

class IoUringMethod final : public IoMethod {
 public:
  IoUringMethod(const MethodContext& context, std::unique_ptr<Ring> first_ring)
      : rings_(context, std::move(first_ring), cpus_),
        deferred_(context, guess_),
        ring_of_(context.max_requests),
        cancelled_(context.max_requests) {}

  void submit(std::span<const IoRequest> requests) override {
    if (requests.size() == 1 && requests[0].awaited) {
      deferred_.add(requests[0]);
      return;
    }
    const bool spare_cpu = scanning_.count_in() < cpus_;
    std::array<Ring::Submission, Ring::max_submission> waiting;
    std::size_t count = 0;
    for (const IoRequest& request : requests) {
      if (!moves_pages(request) || was_cancelled(request.id)) {
        deferred_.add(request);
        continue;
      }
      const bool buffered = is_buffered_read(request);
      // A probe would leave a small folio in the way of the kernel's read-ahead.
      const bool cold = buffered && !request.sequential && guess_.expect_miss(request);
      waiting[count++] = {.request = &request,
                          .in_background = buffered && (cold || spare_cpu) &&
                                           request.bytes >= background_copy_bytes};
      if (count == waiting.size()) send(std::span(waiting).first(std::exchange(count, 0)));
    }
    if (count > 0) send(std::span(waiting).first(count));
  }

  // A thread with requests of its own leaves the other rings to their threads.
  std::size_t poll(std::span<IoCompletion> out) override {
    std::size_t count = 0;
    if (Ring* own = rings_.own_if_any(); own != nullptr && own->has_requests()) {
      count = own->poll(out);
    } else {
      rings_.find([&](Ring& ring) {
        count = ring.has_requests() ? ring.poll(out) : 0;
        return count > 0;
      });
    }
    return note_cancelled(out.first(count));
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    if (Ring* ring = ring_of_[id.slot]; ring != nullptr && ring->holds(id)) {
      return note_cancelled(out.first(ring->wait(id, out)));
    }
    return deferred_.run(id, out[0]) ? 1 : 0;
  }

  // What is on a ring has begun.
  bool cancel(RequestId id) override { return deferred_.cancel(id); }

  [[nodiscard]] MethodTraits traits() const override {
    return {.completes_without_wait = true, .needs_threads_to_overlap_syncs = true};
  }

  [[nodiscard]] bool allows_releasing_memory() const override { return true; }

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const override {
    return guess_.reads_reach_device(file);
  }

 private:
  // The kernel cancels a request whose submitter has exited, or for which a limit on processes
  // allows it no thread. The next attempt runs in whoever waits for it, where neither can happen.
  std::size_t note_cancelled(std::span<const IoCompletion> completions) {
    for (const IoCompletion& completion : completions) {
      if (completion.error == ECANCELED) cancelled_[completion.id.slot] = true;
    }
    return completions.size();
  }
  bool was_cancelled(RequestId id) {
    return cancelled_[id.slot] && cancelled_[id.slot].exchange(false);
  }

  void send(std::span<const Ring::Submission> submissions) {
    Ring& ring = rings_.own();
    for (const Ring::Submission& each : submissions) {
      ring_of_[each.request->id.slot].store(&ring, std::memory_order_release);
    }
    const std::size_t taken = ring.submit(submissions);
    for (const Ring::Submission& left : submissions.subspan(taken)) deferred_.add(*left.request);
  }

  const std::uint32_t cpus_ = os::usable_cpus();
  RingSet rings_;
  ActiveThreads scanning_;
  CacheGuess guess_;
  DeferredRequests deferred_;
  // These two are by slot. The first names the ring of the slot's last request that had one.
  std::vector<os::Atomic<Ring*>> ring_of_;
  std::vector<os::Atomic<bool>> cancelled_;
};

Error unavailable(const Error& cause) {
  const std::error_code code = cause.code();
  std::string why = cause.message();
  if (code == std::errc::operation_not_permitted || code == std::errc::permission_denied) {
    why = text("io_uring is not permitted here (", ::strerrorname_np(code.value()),
               "; container seccomp profiles often block it, as does the sysctl "
               "kernel.io_uring_disabled)");
  } else if (code == std::errc::function_not_supported || code == std::errc::invalid_argument) {
    why = "io_uring is missing here (it needs Linux 5.12, and a seccomp profile can hide it)";
  } else if (code == std::errc::not_enough_memory) {
    constexpr std::size_t max_ring_bytes = std::size_t{1} << 20;
    const int error = os::try_mapping(max_ring_bytes);
    why = error != 0 ? os::mapping_error(error, "set up io_uring").message()
                     : "io_uring cannot lock the memory for a ring (ENOMEM; RLIMIT_MEMLOCK, ulimit "
                       "-l, is low)";
  }
  return explained(Errc::method_unavailable, "start io_uring", why, ": use the worker method");
}

}  // namespace

Result<std::unique_ptr<IoMethod>> make_io_uring_method(const MethodContext& context) {
  auto ring = Ring::create(context);
  if (!ring) return unavailable(ring.error());
  return std::make_unique<IoUringMethod>(context, *std::move(ring));
}

}  // namespace pageio::detail
