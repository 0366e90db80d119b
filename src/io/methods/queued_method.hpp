// What `worker` and `io_uring` have in common. A request goes into a queue, and a worker or the
// thread of a ring takes it from there and puts its result back. What is not worth handing over is
// carried out by the thread that waits for it.
#pragma once

#include <pageio/io_method.hpp>

#include <utility>

#include "io/methods/active_threads.hpp"
#include "io/methods/sync.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"
#include "workers/work_queue.hpp"

namespace pageio::detail {

class QueuedMethod : public SyncMethod {
 public:
  std::size_t poll(std::span<IoCompletion> out) final {
    std::size_t count = 0;
    queue_.for_each_finished(context_.max_requests, [&](std::uint32_t slot) {
      const std::optional<RequestId> id = pending_.in_slot(slot);
      if (id && queue_.is_done(slot) && pending_.take(*id)) out[count++] = hand_over(slot);
      return count < out.size();
    });
    return count;
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) final {
    while (pending_.contains(id)) {
      if (!queue_.is_done(id.slot)) {
        sleep_on(id);
      } else if (pending_.take(id)) {
        out[0] = hand_over(id.slot);
        return 1;
      }
    }
    return SyncMethod::wait(id, out);
  }

  // If `poll` takes the completion first, its ECANCELED only has the read tried again.
  bool cancel(RequestId id) final {
    return SyncMethod::cancel(id) ||
           (queue_.withdraw(id, [&] { return pending_.contains(id); }) && pending_.take(id));
  }

  bool watch(RequestId id) final {
    if (deferred_.contains(id) || !context_.announce || !arrange_announcement(id)) return false;
    if (queue_.is_done(id.slot)) context_.announce();
    return true;
  }

  [[nodiscard]] MethodTraits traits() const final {
    return {.completes_without_wait = true,
            .needs_threads_to_overlap_syncs = true,
            .has_device_queue = true};
  }

 protected:
  // Up to this size, a read from the page cache costs the caller less than handing it over.
  static constexpr std::uint64_t small_read_bytes = std::uint64_t{16} << 10;

  QueuedMethod(const MethodContext& context, os::SharedMemory queue_memory)
      : SyncMethod(context), queue_memory_(std::move(queue_memory)) {}

  // Either `push` or WorkQueue::finish must follow.
  void prepare(const IoRequest& request) {
    queue_.prepare(request);
    pending_.add(request.id);
  }

  // Finishes a buffered read here, if the page cache has all of it. Else it gives EAGAIN, or
  // EOPNOTSUPP if the file system cannot tell.
  int read_at_once(const IoRequest& request) {
    const IoCompletion cached = read_cached(request, context_.memory);
    if (cached.error == EOPNOTSUPP) return EOPNOTSUPP;
    if (cached.bytes != request.bytes) {
      guess_.note_miss(request.file);
      return EAGAIN;
    }
    prepare(request);
    queue_.finish(request.id.slot, cached);
    return 0;
  }

  void push(const IoRequest& request) {
    const os::Lock lock(push_mutex_);
    queue_.push(request.id.slot);
  }

  // Those that no scanning thread is using. The caller counts as one.
  std::uint32_t spare_cpus() { return cpus_ - std::min(cpus_, scanning_.count_in()); }

  virtual IoCompletion hand_over(std::uint32_t slot) { return queue_.result(slot); }
  virtual void sleep_on(RequestId id) = 0;
  // Sees to it that a queued request is announced if it finishes after this call.
  virtual bool arrange_announcement(RequestId id) = 0;

  const std::uint32_t cpus_ = os::usable_cpus();
  const os::SharedMemory queue_memory_;
  const wire::WorkQueue queue_{queue_memory_.mapping.bytes()};
  PendingSet pending_{context_.max_requests};

 private:
  ActiveThreads scanning_;
  os::Mutex push_mutex_{os::LockRank::inside_method};  // WorkQueue::push needs it.
};

}  // namespace pageio::detail
