#include "io/methods/ring.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>

#include "base/errors.hpp"
#include "os/thread.hpp"
#include "request/execute.hpp"

namespace pageio::detail {
namespace {

void prepare(io_uring_sqe* entry, const IoRequest& request, std::span<const iovec> vectors) {
  const int descriptor = request.file.descriptor;
  const bool reading = request.operation == IoOperation::read;
  if (vectors.size() == 1) {
    io_uring_prep_rw(reading ? IORING_OP_READ : IORING_OP_WRITE, entry, descriptor,
                     vectors[0].iov_base, static_cast<unsigned>(vectors[0].iov_len),
                     request.offset);
  } else {
    io_uring_prep_rw(reading ? IORING_OP_READV : IORING_OP_WRITEV, entry, descriptor,
                     vectors.data(), static_cast<unsigned>(vectors.size()), request.offset);
  }
  io_uring_sqe_set_data64(entry, std::bit_cast<std::uint64_t>(request.id));
}

}  // namespace

Result<std::unique_ptr<Ring>> Ring::create(const MethodContext& context) {
  constexpr const char* operation = "set up io_uring";
  constexpr unsigned needed = IORING_FEAT_SUBMIT_STABLE | IORING_FEAT_NATIVE_WORKERS;
  auto ring = std::make_unique<Ring>(context);
  io_uring made{};
  const auto set_up = [&](unsigned flags) {
    io_uring_params params{};
    params.flags = IORING_SETUP_CQSIZE | flags;
    params.cq_entries = std::max(context.max_requests, max_submission);  // It cannot overflow.
    return io_uring_queue_init_params(max_submission, &made, &params);
  };
  int outcome = -EINVAL;  // Which is also what kernels before 5.19 say to these flags.
  if (os::can_interrupt_running_threads()) {
    outcome = set_up(IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  }
  if (outcome == -EINVAL) outcome = set_up(0);
  if (outcome < 0) return system_error(-outcome, operation);

  auto descriptor = os::Descriptor::adopt(::fcntl(made.ring_fd, F_DUPFD_CLOEXEC, 0), operation);
  if (!descriptor) {
    io_uring_queue_exit(&made);
    return descriptor.error();
  }
  ::close(made.ring_fd);
  made.ring_fd = made.enter_ring_fd = descriptor->get();
  ring->ring_ = made;
  ring->descriptor_ = *std::move(descriptor);

  if ((made.features & needed) != needed) return system_error(ENOSYS, operation);
  if (const int result = io_uring_ring_dontfork(&made); result < 0) {
    return system_error(-result, operation);
  }
  // A seccomp profile can allow the set-up and still forbid the use.
  if (const int result = io_uring_get_events(&made); result < 0 && result != -EINTR) {
    return system_error(-result, operation);
  }
  return ring;
}

Ring::~Ring() {
  if (!descriptor_) return;
  ring_.ring_fd = -1;  // `descriptor_` closes it.
  io_uring_queue_exit(&ring_);
}

std::size_t Ring::submit(std::span<const Submission> submissions) {
  const os::Lock lock(submit_mutex_);
  in_flight_.fetch_add(submissions.size());
  last_submitter_.store(os::thread_number(), std::memory_order_relaxed);
  std::span<iovec> room = vectors_;
  for (const auto [request, in_background] : submissions) {
    const auto vectors = to_iovecs(request->segments, memory_, room);
    room = room.subspan(vectors.size());
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);  // The queue is empty between calls.
    prepare(entry, *request, vectors);
    if (in_background) entry->flags |= IOSQE_ASYNC;
    pending_.add(request->id);
  }
  while (io_uring_submit(&ring_) > 0 && io_uring_sq_ready(&ring_) > 0) {
  }

  // Short of memory, the kernel leaves entries. It looks only during a call, so take them back.
  const unsigned refused = io_uring_sq_ready(&ring_);
  ring_.sq.sqe_head = ring_.sq.sqe_tail -= refused;
  *ring_.sq.ktail = ring_.sq.sqe_tail;
  for (const Submission& left : submissions.last(refused)) pending_.take(left.request->id);
  if (refused > 0) in_flight_.fetch_sub(refused);
  return submissions.size() - refused;
}

std::size_t Ring::reap(std::span<IoCompletion> out) {
  std::size_t count = 0;
  io_uring_cqe* entry = nullptr;
  while (count < out.size() && io_uring_peek_cqe(&ring_, &entry) == 0) {
    const auto id = std::bit_cast<RequestId>(io_uring_cqe_get_data64(entry));
    // A buffered read fails with EFAULT if the thread that submitted it has exited.
    out[count++] = make_completion(id, entry->res == -EFAULT ? -ECANCELED : entry->res);
    io_uring_cqe_seen(&ring_, entry);
    pending_.take(id);
  }
  if (count > 0) in_flight_.fetch_sub(count);
  return count;
}

std::size_t Ring::poll(std::span<IoCompletion> out) {
  if (!reap_mutex_.try_lock()) return 0;
  const os::Lock lock(reap_mutex_, std::adopt_lock);
  return has_sleeper_ ? 0 : reap(out);
}

// Returns when there is a completion, or sooner. A short time-out costs the setting of a hardware
// timer, so a thread that waits for its own requests has only the long one.
//
// IORING_SQ_TASKRUN says that some completion waits for its submitter. But one thread's return from
// the kernel clears it for all, and of a thread's rings only one may get it. So after the long
// time-out, the threads are interrupted whatever it says.
void Ring::sleep_in_kernel() {
  constexpr std::chrono::nanoseconds short_wait = std::chrono::microseconds(250);
  constexpr std::chrono::nanoseconds long_wait = std::chrono::milliseconds(10);
  const bool is_submitter = last_submitter_.load(std::memory_order_relaxed) == os::thread_number();
  for (auto wait = is_submitter ? long_wait : short_wait;; wait = std::min(2 * wait, long_wait)) {
    const __kernel_timespec timeout{.tv_sec = 0, .tv_nsec = wait.count()};
    io_uring_getevents_arg arguments{};
    arguments.ts = reinterpret_cast<std::uintptr_t>(&timeout);
    if (io_uring_enter2(static_cast<unsigned>(descriptor_.get()), 0, 1,
                        IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                        reinterpret_cast<sigset_t*>(&arguments), sizeof arguments) != -ETIME) {
      return;
    }
    const bool is_held_up = (IO_URING_READ_ONCE(*ring_.sq.kflags) & IORING_SQ_TASKRUN) != 0;
    if ((ring_.flags & IORING_SETUP_COOP_TASKRUN) != 0 && (is_held_up || wait == long_wait)) {
      os::interrupt_running_threads();
    }
  }
}

std::size_t Ring::wait(RequestId id, std::span<IoCompletion> out) {
  const os::Lock lock(reap_mutex_);
  while (holds(id)) {
    if (has_sleeper_) {
      sleeper_returned_.wait(reap_mutex_);
      continue;
    }
    if (const std::size_t count = reap(out)) return count;
    has_sleeper_ = true;
    {
      const os::Unlock unlocked(reap_mutex_);
      sleep_in_kernel();
    }
    has_sleeper_ = false;
    sleeper_returned_.notify_all();
  }
  return 0;
}

}  // namespace pageio::detail
