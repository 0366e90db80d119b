#include "runtime/thread_pool.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/errors.hpp"
#include "os/event.hpp"

namespace pageio::detail {
namespace {

constexpr auto stall_time = std::chrono::milliseconds(1);
constexpr auto idle_time = std::chrono::seconds(1);

}  // namespace

class ThreadPool::Shared : public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(std::uint32_t size) : size_(size) {}

  void add(std::shared_ptr<Task> task) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Task>& end = first_ ? last_->next_in_line_ : first_;
    last_ = task.get();
    end = std::move(task);
    get_thread_or_fail(lock);
  }

  void shut_down() {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
    called_.notify_all();
  }

 private:
  // To run a task, or to watch those who run them.
  [[nodiscard]] bool needs_thread() const { return first_ && (running_ < size_ || !watched_); }

  // At a limit on threads, tasks wait for those that there are. But a lack of memory can strike at
  // any moment, and must not leave a task behind one that is blocked. Ends with `lock` released.
  void get_thread_or_fail(std::unique_lock<std::mutex>& lock) {
    const Result<void> started = wake_or_start_thread();
    const bool can_wait =
        started || (threads_ > 0 && started.error().code() != Errc::out_of_memory);
    std::shared_ptr<Task> stranded = can_wait ? nullptr : std::move(first_);
    lock.unlock();
    while (stranded) {
      std::shared_ptr<Task> next = std::move(stranded->next_in_line_);
      std::exchange(stranded, std::move(next))->fail(started.error());
    }
  }

  Result<void> wake_or_start_thread() {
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
    std::unique_lock lock(mutex_);
    thread_is_coming_ = false;
    for (bool stays = true; stays || needs_thread();) {
      stays = !ending_;
      if (!needs_thread()) {
        ++idle_;
        stays = stays && called_.wait_for(lock, idle_time) == std::cv_status::no_timeout;
        --idle_;
        thread_is_coming_ = false;
      } else if (running_ < size_) {
        run_next(lock);
      } else {
        watch(lock);
      }
    }
    --threads_;
  }

  void run_next(std::unique_lock<std::mutex>& lock) {
    std::shared_ptr<Task> task = std::move(first_);
    first_ = std::move(task->next_in_line_);
    ++taken_;
    ++running_;
    const std::uint64_t stalls = stalls_;
    get_thread_or_fail(lock);
    task->run();
    task.reset();  // Which may destroy the buffer pool, and with it this thread pool.
    lock.lock();
    if (stalls == stalls_) --running_;
  }

  void watch(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t taken = taken_;
    watched_ = true;
    lock.unlock();
    std::this_thread::sleep_for(stall_time);
    lock.lock();
    watched_ = false;
    if (taken != taken_) return;
    ++stalls_;
    running_ = 0;
  }

  const std::uint32_t size_;
  std::mutex mutex_;
  std::condition_variable called_;
  std::shared_ptr<Task> first_;
  Task* last_ = nullptr;  // If there is a first.
  std::uint32_t threads_ = 0;
  std::uint32_t idle_ = 0;
  std::uint32_t running_ = 0;  // Tasks that began since the last stall.
  std::uint64_t taken_ = 0;
  std::uint64_t stalls_ = 0;
  bool watched_ = false;
  bool thread_is_coming_ = false;  // A thread is on its way.
  bool ending_ = false;
};

ThreadPool::ThreadPool(std::uint32_t size) : shared_(std::make_shared<Shared>(size)) {}
ThreadPool::~ThreadPool() { shared_->shut_down(); }
void ThreadPool::add(std::shared_ptr<Task> task) { shared_->add(std::move(task)); }

}  // namespace pageio::detail
