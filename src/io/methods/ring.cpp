#include "io/methods/ring.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "base/errors.hpp"
#include "os/memory.hpp"
#include "request/execute.hpp"

namespace pageio::detail {
namespace {

// An entry's user data is its request's slot, or this.
constexpr std::uint64_t wake_up_entry = max_io_requests;

}  // namespace

Result<void> Ring::open() {
  constexpr const char* operation = "set up io_uring";
  constexpr unsigned needed = IORING_FEAT_SUBMIT_STABLE | IORING_FEAT_RSRC_TAGS;  // Linux 5.13.
  buffers_ = std::make_unique<BounceBuffers>(context_);
  io_uring made{};
  const auto set_up = [&](unsigned flags) {
    io_uring_params params{};
    params.flags = IORING_SETUP_CQSIZE | flags;
    params.cq_entries = context_.max_requests + (2 * batch_requests);
    return io_uring_queue_init_params(2 * batch_requests, &made, &params);
  };
  int outcome =
      set_up(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
  if (outcome == -EINVAL) outcome = set_up(0);  // Before Linux 6.1.
  if (outcome == -ENOMEM) {
    constexpr std::size_t max_ring_bytes = std::size_t{1} << 20;
    if (const int error = os::try_mapping(max_ring_bytes))
      return os::mapping_error(error, operation);
    return explained(
        errno_code(ENOMEM), operation,
        "io_uring cannot lock the memory for a ring (ENOMEM; RLIMIT_MEMLOCK, ulimit -l, is low)");
  }
  if (outcome < 0) return system_error(-outcome, operation);

  auto descriptor = os::Descriptor::adopt(::fcntl(made.ring_fd, F_DUPFD_CLOEXEC, 0), operation);
  if (!descriptor) {
    io_uring_queue_exit(&made);
    return descriptor.error();
  }
  ::close(made.ring_fd);
  made.ring_fd = made.enter_ring_fd = descriptor->get();
  ring_ = made;
  descriptor_ = *std::move(descriptor);

  if ((made.features & needed) != needed) return system_error(ENOSYS, operation);
  if (const int result = io_uring_ring_dontfork(&ring_); result < 0) {
    return system_error(-result, operation);
  }
  // A seccomp profile can allow the set-up and still forbid the use.
  if (const int result = io_uring_get_events(&ring_); result < 0 && result != -EINTR) {
    return system_error(-result, operation);
  }
  return {};
}

// The kernel looks at the arguments only after seccomp and its own sysctl have allowed the call.
bool Ring::is_allowed() {
  return ::syscall(SYS_io_uring_setup, 0, nullptr) < 0 && errno == EFAULT &&
         ::syscall(SYS_io_uring_enter, -1, 0, 0, 0, nullptr, 0) < 0 && errno == EBADF;
}

Ring::~Ring() {
  if (!descriptor_) return;
  ring_.ring_fd = -1;  // `descriptor_` closes it.
  io_uring_queue_exit(&ring_);
}

bool Ring::has_completions() const {
  return io_uring_cq_ready(&ring_) > 0 ||
         (IO_URING_READ_ONCE(*ring_.sq.kflags) & IORING_SQ_TASKRUN) != 0;
}

// Telling the device costs about as much for one request as for a batch, so while it has plenty to
// do, a batch may fill.
bool Ring::has_a_batch() const { return queue_.backlog() >= (is_deep() ? batch_requests : 1); }

std::uint32_t Ring::turn(bool wait) {
  if (!std::exchange(hears_wake_ups_, true)) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_prep_poll_multishot(entry, wake_up_.descriptor(), POLLIN);
    io_uring_sqe_set_data64(entry, wake_up_entry);
  }
  std::span<iovec> room = vectors_;
  const std::uint32_t most = has_a_batch() || !has_completions() ? batch_requests : 0;
  for (std::uint32_t count = 0; count < most; ++count) {
    const std::optional<std::uint32_t> slot = queue_.claim(/*worker=*/0);
    if (!slot) break;
    prepare(queue_.request(*slot), room);
    wait = false;
  }
  int result = wait ? io_uring_submit_and_wait(&ring_, 1) : io_uring_submit_and_get_events(&ring_);
  while (result > 0 && io_uring_sq_ready(&ring_) > 0) result = io_uring_submit(&ring_);
  // The kernel is short of memory, or the host has forbidden the call since. Do not spin on that.
  if (result < 0 && result != -EINTR) os::sleep_for(std::chrono::milliseconds(1));
  return take_back_refused() + reap();
}

void Ring::prepare(const IoRequest& request, std::span<iovec>& room) {
  io_uring_sqe* entry = io_uring_get_sqe(&ring_);  // The queue is empty between turns.
  const int descriptor = request.file.descriptor;
  const bool reading = request.operation == IoOperation::read;
  const std::span<iovec> vectors = to_iovecs(request.segments, context_.memory, room);
  room = room.subspan(vectors.size());
  if (std::byte* buffer = buffers_->take(request)) vectors[0].iov_base = buffer;
  ++in_flight_;
  if (!request.file.direct) ++buffered_in_flight_;
  if (vectors.size() == 1) {
    io_uring_prep_rw(reading ? IORING_OP_READ : IORING_OP_WRITE, entry, descriptor,
                     vectors[0].iov_base, static_cast<unsigned>(vectors[0].iov_len),
                     request.offset);
  } else {
    io_uring_prep_rw(reading ? IORING_OP_READV : IORING_OP_WRITEV, entry, descriptor,
                     vectors.data(), static_cast<unsigned>(vectors.size()), request.offset);
  }
  if (!reading) entry->rw_flags = write_flags(request);
  io_uring_sqe_set_data64(entry, request.id.slot);
}

// The kernel looks at the entries only during a call, so those that it has left can be taken back.
std::uint32_t Ring::take_back_refused() {
  const unsigned refused = io_uring_sq_ready(&ring_);
  for (unsigned count = 0; count < refused; ++count) {
    const std::uint64_t slot = ring_.sq.sqes[--ring_.sq.sqe_tail & ring_.sq.ring_mask].user_data;
    finish(slot, -ECANCELED, /*is_last=*/true);
  }
  *ring_.sq.ktail = ring_.sq.sqe_head = ring_.sq.sqe_tail;
  return refused;
}

// A device may report all its requests at once, and would be idle while we verified them all.
std::uint32_t Ring::reap() {
  const unsigned ready = std::min(io_uring_cq_ready(&ring_), batch_requests);
  io_uring_cqe* entry = nullptr;
  for (unsigned count = 0; count < ready && io_uring_peek_cqe(&ring_, &entry) == 0; ++count) {
    finish(entry->user_data, entry->res, (entry->flags & IORING_CQE_F_MORE) == 0);
    io_uring_cqe_seen(&ring_, entry);
  }
  return ready;
}

void Ring::finish(std::uint64_t user_data, int result, bool is_last) {
  if (user_data == wake_up_entry) {
    hears_wake_ups_ = !is_last;
    wake_up_.clear();
    return;
  }
  const auto slot = static_cast<std::uint32_t>(user_data);
  const IoRequest request = queue_.request(slot);
  const IoCompletion completion = make_completion(request.id, result);
  buffers_->finish(request, completion.bytes);
  --in_flight_;
  if (!request.file.direct) --buffered_in_flight_;
  queue_.finish(slot, verified(request, completion, context_.memory));
}

}  // namespace pageio::detail
