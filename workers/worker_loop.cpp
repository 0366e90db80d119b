#include "workers/worker_loop.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/scope_exit.hpp"
#include "os/futex.hpp"
#include "os/limits.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"
#include "request/execute.hpp"

namespace pageio::wire {
namespace {

// Less than it costs to sleep and be woken.
constexpr auto idle_spin = std::chrono::microseconds(20);

// A thread blocks in each request, so the device has no more at once than there are threads. A
// worker therefore adds one whenever it takes a request and none is left asleep for the next.
class Worker {
 public:
  Worker(const WorkQueue& queue, std::uint32_t index, std::span<std::byte> memory,
         WorkerFiles& files)
      : queue_(queue), workers_(queue.workers()), index_(index), memory_(memory), files_(files) {}

  void run() {
    const detail::ScopeExit end([this] { end_added_threads(); });
    work(workers_.take_seat(index_, Activity::running), /*is_added=*/false);
  }

 private:
  using Seat = WorkerTable::Seat;

  void work(Seat seat, bool is_added) {
    while (is_added ? workers_.may_add_threads(index_) : !workers_.must_quit(index_)) {
      workers_.set(seat, Activity::running);
      if (const auto slot = queue_.claim(index_)) {
        note_order_through_host();
        const IoCompletion result = serve(seat, queue_.request(*slot));
        note_order_through_host();
        queue_.finish(*slot, result);
        if (workers_.has_run_permit(seat)) continue;
      } else if (spin_for_work(seat)) {
        continue;
      }
      if (!sleep(seat, is_added)) return;
    }
  }

  IoCompletion serve(Seat seat, IoRequest request) {
    if (workers_.may_add_threads(index_) && !workers_.has_sleeper()) add_thread();
    request.file.descriptor = files_.descriptor(request.file);
    if (request.file.descriptor < 0) return {.id = request.id, .error = EAGAIN};

    share_backlog();
    const auto give_up_run_permit = [&](bool /*missed*/) {
      workers_.set(seat, Activity::blocked);
      share_backlog();
    };
    // The reads behind a buffered one are on their way already, through advice or the kernel's own
    // read-ahead, and more threads would only wait.
    IoCompletion result = detail::is_buffered_read(request) && queue_.reads_advised()
                              ? detail::execute(request, memory_)
                              : detail::execute_and_notify(request, memory_, give_up_run_permit);
    files_.done_with(request.file);
    workers_.set(seat, Activity::running);

    result.offloaded = true;
    return detail::verified(request, result, memory_);
  }

  // The host orders two requests for one buffer, which ThreadSanitizer cannot see from here.
  static void note_order_through_host() {
#ifdef __SANITIZE_THREAD__
    static os::Atomic<std::uint32_t> requests;
    ++requests;
#endif
  }

  void share_backlog() {
    if (queue_.backlog() > 0) workers_.wake_one();
  }

  [[nodiscard]] bool spin_for_work(Seat seat) const {
    if (!workers_.has_run_permit(seat)) return false;
    const auto deadline = os::Clock::now() + idle_spin;
    while (queue_.backlog() == 0) {
      if (os::Clock::now() > deadline) return false;
      os::cpu_relax();
    }
    return true;
  }

  // False if the thread is not needed any more.
  bool sleep(Seat seat, bool is_added) {
    workers_.set(seat, Activity::asleep);
    return workers_.must_quit(index_) || (queue_.backlog() > 0 && workers_.has_free_permit()) ||
           workers_.sleep(seat, /*may_leave=*/is_added);
  }

  // The host needs threads too, so a worker keeps to a small part of what the limits allow. Where
  // the system refuses one all the same, it does without.
  void add_thread() {
    const os::Lock lock(mutex_);
    if (added_ == most_added_) return;
    const Seat seat = workers_.take_seat(index_, Activity::asleep);
    auto thread = detail::or_out_of_memory([&]() -> Result<os::Thread> {
      mutex_.assert_held();
      if (!most_added_)
        most_added_ = std::min<std::uint64_t>(os::thread_limit() / 16, max_threads_of_worker - 1);
      if (added_ == most_added_) return Error(Errc::busy);
      return os::start_thread("pageio-io", [this, seat] {
        if (workers_.must_quit(index_) || workers_.sleep(seat, /*may_leave=*/true))
          work(seat, /*is_added=*/true);
        leave(seat);
      });
    });
    if (!thread) {
      workers_.leave(seat);
      return;
    }
    threads_[seat] = *std::move(thread);
    ++added_;
  }

  // It may have been woken for a request. No thread can join itself, so each joins the one before.
  void leave(Seat seat) {
    os::Lock lock(mutex_);
    os::Thread earlier = std::exchange(last_to_leave_, std::move(threads_[seat]));
    workers_.leave(seat);
    share_backlog();
    if (--added_ == 0) all_have_left_.notify_all();
    lock.unlock();
    if (earlier.joinable()) earlier.join();
  }

  void end_added_threads() {
    workers_.dismiss(index_);
    const os::Lock lock(mutex_);
    while (added_ > 0) all_have_left_.wait(mutex_);
    if (last_to_leave_.joinable()) last_to_leave_.join();
  }

  const WorkQueue& queue_;
  WorkerTable& workers_;
  std::uint32_t index_;
  std::span<std::byte> memory_;
  WorkerFiles& files_;

  os::Mutex mutex_{os::LockRank::unranked};
  os::CondVar all_have_left_;
  std::uint32_t added_ GUARDED_BY(mutex_) = 0;
  std::optional<std::uint64_t> most_added_ GUARDED_BY(mutex_);
  std::array<os::Thread, WorkerTable::seat_count> threads_ GUARDED_BY(mutex_);
  os::Thread last_to_leave_ GUARDED_BY(mutex_);
};

}  // namespace

void run_worker(const WorkQueue& queue, std::uint32_t index, std::span<std::byte> memory,
                WorkerFiles& files) {
  Worker(queue, index, memory, files).run();
}

}  // namespace pageio::wire
