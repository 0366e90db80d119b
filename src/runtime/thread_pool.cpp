#include "runtime/thread_pool.hpp"

#include <chrono>
#include <utility>

#include "base/errors.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"

namespace pageio::detail {
namespace {

constexpr auto stall_time = std::chrono::milliseconds(1);
constexpr auto idle_time = std::chrono::seconds(1);

}  // namespace

class ThreadPool::Shared : public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(std::uint32_t size) : size_(size) {}

  void add(std::shared_ptr<Task> task) {
    os::Lock lock(mutex_);
    std::shared_ptr<Task>& end = first_ ? last_->next_in_line_ : first_;
    last_ = task.get();
    end = std::move(task);
    Stranded stranded = get_thread_or_strand();
    lock.unlock();
    stranded.fail();
  }

  void shut_down() {
    const os::Lock lock(mutex_);
    ending_ = true;
    called_.notify_all();
  }

 private:
  // To run a task, or to watch those who run them.
  [[nodiscard]] bool needs_thread() const REQUIRES(mutex_) {
    return first_ && (running_ < size_ || !watched_);
  }

  // Tasks for which no thread could be had, and why.
  struct Stranded {
    // Call it without the mutex.
    void fail() {
      while (first) {
        std::shared_ptr<Task> next = std::move(first->next_in_line_);
        std::exchange(first, std::move(next))->fail(start.error());
      }
    }

    std::shared_ptr<Task> first;
    Result<void> start;
  };

  // At a limit on threads, tasks wait for those that there are. But a lack of memory can strike at
  // any moment, and must not leave a task behind one that is blocked.
  Stranded get_thread_or_strand() REQUIRES(mutex_) {
    const Result<void> started = wake_or_start_thread();
    const bool can_wait =
        started || (threads_ > 0 && started.error().code() != Errc::out_of_memory);
    return {.first = can_wait ? nullptr : std::move(first_), .start = started};
  }

  Result<void> wake_or_start_thread() REQUIRES(mutex_) {
    if (thread_is_coming_ || !needs_thread()) return {};
    if (idle_ > 0) {
      called_.notify_one();
    } else {
      auto thread = or_out_of_memory([&] {
        return os::start_thread("pageio-async", [self = shared_from_this()] { self->work(); });
      });
      if (!thread) return thread.error();
      thread->detach();
      ++threads_;
    }
    thread_is_coming_ = true;
    return {};
  }

  void work() {
    const os::Lock lock(mutex_);
    thread_is_coming_ = false;
    for (bool stays = true; stays || needs_thread();) {
      stays = !ending_;
      if (!needs_thread()) {
        ++idle_;
        stays = stays && called_.wait_until(mutex_, os::Clock::now() + idle_time);
        --idle_;
        thread_is_coming_ = false;
      } else if (running_ < size_) {
        run_next();
      } else {
        watch();
      }
    }
    --threads_;
  }

  void run_next() REQUIRES(mutex_) {
    std::shared_ptr<Task> task = std::move(first_);
    first_ = std::move(task->next_in_line_);
    ++taken_;
    ++running_;
    const std::uint64_t stalls = stalls_;
    {
      Stranded stranded = get_thread_or_strand();
      const os::Unlock unlocked(mutex_);
      stranded.fail();
      task->run();
      task.reset();  // Which may destroy the buffer pool, and with it this thread pool.
    }
    if (stalls == stalls_) --running_;
  }

  void watch() REQUIRES(mutex_) {
    const std::uint64_t taken = taken_;
    watched_ = true;
    {
      const os::Unlock unlocked(mutex_);
      os::sleep_for(stall_time);
    }
    watched_ = false;
    if (taken != taken_) return;
    ++stalls_;
    running_ = 0;
  }

  const std::uint32_t size_;
  os::Mutex mutex_{os::LockRank::thread_pool};
  os::CondVar called_;
  std::shared_ptr<Task> first_ GUARDED_BY(mutex_);
  Task* last_ GUARDED_BY(mutex_) = nullptr;  // If there is a first.
  std::uint32_t threads_ GUARDED_BY(mutex_) = 0;
  std::uint32_t idle_ GUARDED_BY(mutex_) = 0;
  std::uint32_t running_ GUARDED_BY(mutex_) = 0;  // Tasks that began since the last stall.
  std::uint64_t taken_ GUARDED_BY(mutex_) = 0;
  std::uint64_t stalls_ GUARDED_BY(mutex_) = 0;
  bool watched_ GUARDED_BY(mutex_) = false;
  bool thread_is_coming_ GUARDED_BY(mutex_) = false;  // A thread is on its way.
  bool ending_ GUARDED_BY(mutex_) = false;
};

ThreadPool::ThreadPool(std::uint32_t size) : shared_(std::make_shared<Shared>(size)) {}
ThreadPool::~ThreadPool() { shared_->shut_down(); }
void ThreadPool::add(std::shared_ptr<Task> task) { shared_->add(std::move(task)); }

}  // namespace pageio::detail
