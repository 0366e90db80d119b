#include "workers/worker_loop.hpp"

#include <cerrno>
#include <chrono>

#include "os/futex.hpp"
#include "request/execute.hpp"

namespace pageio::wire {
namespace {

// Less than it costs to sleep and be woken.
constexpr auto idle_spin = std::chrono::microseconds(20);

class Worker {
 public:
  Worker(const WorkQueue& queue, std::uint32_t index, std::span<std::byte> memory,
         WorkerFiles& files)
      : queue_(queue), workers_(queue.workers()), index_(index), memory_(memory), files_(files) {}

  void run() {
    workers_.set(index_, Activity::running);
    while (!workers_.must_quit(index_)) {
      if (const auto slot = queue_.claim(index_)) {
        queue_.finish(*slot, serve(queue_.request(*slot)));
        if (!workers_.has_run_permit(index_)) sleep();
      } else if (!spin_for_work()) {
        sleep();
      }
    }
  }

 private:
  IoCompletion serve(IoRequest request) {
    request.file.descriptor = files_.descriptor(request.file);
    if (request.file.descriptor < 0) return {.id = request.id, .error = EAGAIN};

    share_backlog();
    bool blocked = false;
    const auto give_up_run_permit = [&](bool /*missed*/) {
      blocked = true;
      workers_.set(index_, Activity::blocked);
      share_backlog();
    };
    // The reads behind a buffered one are on their way already, through advice or the kernel's own
    // read-ahead, and more workers would only wait.
    IoCompletion result = detail::is_buffered_read(request) && queue_.reads_advised()
                              ? detail::execute(request, memory_)
                              : detail::execute_and_notify(request, memory_, give_up_run_permit);
    files_.done_with_descriptor();
    if (blocked) workers_.set(index_, Activity::running);

    result.offloaded = true;
    return detail::verified(request, result, memory_);
  }

  void share_backlog() {
    if (queue_.backlog() > 0) workers_.wake_one();
  }

  [[nodiscard]] bool spin_for_work() const {
    if (!workers_.has_run_permit(index_)) return false;
    const auto deadline = os::Clock::now() + idle_spin;
    while (queue_.backlog() == 0) {
      if (os::Clock::now() > deadline) return false;
      os::cpu_relax();
    }
    return true;
  }

  void sleep() {
    workers_.set(index_, Activity::asleep);
    if (workers_.must_quit(index_) || (queue_.backlog() > 0 && workers_.has_free_permit())) {
      workers_.set(index_, Activity::running);
    }
    workers_.sleep(index_);
  }

  const WorkQueue& queue_;
  WorkerTable& workers_;
  std::uint32_t index_;
  std::span<std::byte> memory_;
  WorkerFiles& files_;
};

}  // namespace

void run_worker(const WorkQueue& queue, std::uint32_t index, std::span<std::byte> memory,
                WorkerFiles& files) {
  Worker(queue, index, memory, files).run();
}

}  // namespace pageio::wire
