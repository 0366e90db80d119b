// The `io_uring` method. The pool's own threads submit requests to their rings, verify what was
// read, and complete the requests. A request that its caller will only wait for, and a small read
// from the page cache, get a plain system call in the caller, which costs less than a hand-over.
//
// The first ring starts with the first request that needs one. A ring whose thread has had no rest
// for a while calls the next one in. All take from one queue, and new work wakes only the first, so
// the others sleep again when the load falls.
#include <chrono>
#include <cstring>
#include <vector>

#include "base/errors.hpp"
#include "io/methods/methods.hpp"
#include "io/methods/queued_method.hpp"
#include "io/methods/ring.hpp"
#include "os/fork.hpp"

namespace pageio::detail {
namespace {

// Less than it costs to sleep and be woken.
constexpr auto ring_idle_spin = std::chrono::microseconds(20);
constexpr auto long_without_rest = std::chrono::milliseconds(2);
// So many small reads share one wake-up, and a ring needs one system call for them all.
constexpr std::size_t worth_a_hand_over = 16;
// Each try to start a ring costs many times what a request does.
constexpr auto pause_after_failure = std::chrono::seconds(1);

class IoUringMethod final : public QueuedMethod {
 public:
  explicit IoUringMethod(const MethodContext& context)
      : QueuedMethod(
            context,
            {.descriptor = {},
             .mapping = os::Mapping::zeros(wire::WorkQueue::bytes_for(context.max_requests))}),
        was_cancelled_(context.max_requests),
        has_missed_(context.max_requests) {}

  ~IoUringMethod() override {
    {
      const os::Lock lock(mutex_);  // No ring starts after this.
      is_ending_ = true;
    }
    for (std::uint32_t index = 0; index < started_; ++index) rings_[index].wake_up.notify();
    for (std::uint32_t index = 0; index < started_; ++index) rings_[index].thread.join();
  }

  // Shows that a ring can be had, and leaves no thread behind. That takes a third of a pool's
  // opening, so once it has worked, the process only asks whether the calls are still allowed.
  Result<void> try_a_ring() {
    static os::Atomic<std::uint32_t> has_worked_in{0};
    if (has_worked_in == os::ProcessMark().number() && Ring::is_allowed()) return {};
    is_ending_ = true;
    const os::Lock lock(mutex_);
    Result<void> started = start_ring(0);
    if (started) rings_[0].thread.join();
    if (started) has_worked_in = os::ProcessMark().number();
    rings_[0].wake_up = {};
    is_ending_ = false;
    return started;
  }

  void submit(std::span<const IoRequest> requests) override {
    const bool has_spare_cpu = !requests[0].awaited && spare_cpus() > 0;
    for (const IoRequest& request : requests) {
      if (stays_with_caller(request)) {
        defer(request);
      } else if (!read_from_page_cache(request, has_spare_cpu, requests.size())) {
        send(request);
      }
    }
  }

 private:
  struct RingThread {
    os::EventFd wake_up;
    os::Thread thread;
    os::Atomic<bool> is_asleep{false};
  };

  // The kernel cancels a request if a limit on processes allows it no thread. The next attempt runs
  // in whoever waits for it, where that cannot happen.
  IoCompletion hand_over(std::uint32_t slot) override {
    IoCompletion completion = queue_.result(slot);
    if (completion.error == ECANCELED) was_cancelled_[slot] = true;
    completion.missed_cache = has_missed_[slot].load(std::memory_order_relaxed);
    return completion;
  }

  bool stays_with_caller(const IoRequest& request) {
    os::Atomic<bool>& was_cancelled = was_cancelled_[request.id.slot];
    return (was_cancelled && was_cancelled.exchange(false)) || request.awaited ||
           request.segments.empty();
  }

  // A probe would leave a small folio in the way of the kernel's read-ahead of a sequential run.
  // Without advice, a large read would start that read-ahead, and later ones would wait for it.
  bool read_from_page_cache(const IoRequest& request, bool has_spare_cpu, std::size_t batch) {
    has_missed_[request.id.slot].store(false, std::memory_order_relaxed);
    if (!is_buffered_read(request)) return false;
    const bool is_large = request.bytes > small_read_bytes;
    if (!request.is_demand && !request.sequential && guess_.expect_miss(request)) {
      if (is_large) os::advise_will_need(request.file.descriptor, request.offset, request.bytes);
      return false;
    }
    if (has_spare_cpu && (is_large || batch >= worth_a_hand_over)) return false;
    const int error = read_at_once(request);
    has_missed_[request.id.slot] = error == EAGAIN;
    return error == 0;
  }

  // Without a thread or a descriptor for a ring, it does as `sync` does.
  void send(const IoRequest& request) {
    if (!has_started(0)) {
      SyncMethod::submit(std::span(&request, 1));
      return;
    }
    prepare(request);
    push(request);
    wake(rings_[0]);
  }

  void sleep_on(RequestId id) override {
    queue_.sleep_on(id.slot, [&] { return pending_.contains(id); });
  }
  bool arrange_announcement(RequestId /*id*/) override { return true; }

  // The ring says that it sleeps before it looks at the queue, and the caller has pushed before it
  // looks here. So one of them sees the other.
  static void wake(RingThread& ring) {
    if (ring.is_asleep && ring.is_asleep.exchange(false)) ring.wake_up.notify();
  }

  // The rings before `index` must have started.
  bool has_started(std::uint32_t index) {
    if (started_ > index) return true;
    const os::Lock lock(mutex_);
    if (started_ == index && !is_ending_ && os::Clock::now() >= next_start_) {
      if (start_ring(index)) return ++started_ > index;
      next_start_ = os::Clock::now() + pause_after_failure;
    }
    return started_ > index;
  }

  Result<void> start_ring(std::uint32_t index) REQUIRES(mutex_) try {
    auto event = os::EventFd::create();
    if (!event) return event.error();
    rings_[index].wake_up = *std::move(event);
    has_tried_to_open_ = false;
    auto thread = os::start_thread("pageio-ring", [this, index] { serve(index); });
    if (!thread) return thread.error();
    rings_[index].thread = *std::move(thread);
    has_tried_to_open_.wait(false);
    if (!opened_) rings_[index].thread.join();
    return opened_;
  } catch (const std::bad_alloc&) {
    return Error(Errc::out_of_memory);
  }

  void serve(std::uint32_t index) {
    RingThread& self = rings_[index];
    Ring ring(context_, queue_, self.wake_up);
    const bool is_open = static_cast<bool>(opened_ = or_out_of_memory([&] { return ring.open(); }));
    has_tried_to_open_ = true;
    has_tried_to_open_.notify_all();

    for (os::Clock::time_point rested = os::Clock::now(); is_open && !is_ending_;) {
      const os::Clock::time_point now = os::Clock::now();
      if (!ring.has_work()) {
        rested = {};
        while (!ring.has_work() && ring.should_spin() && os::Clock::now() < now + ring_idle_spin)
          os::cpu_relax();
        self.is_asleep = !ring.has_work();
      } else if (rested == os::Clock::time_point()) {
        rested = now;
      } else if (now > rested + long_without_rest && queue_.backlog() > 0) {
        rested = now;
        if (index + 1 < rings_.size() && has_started(index + 1)) wake(rings_[index + 1]);
      }
      const std::uint32_t finished = ring.turn(/*wait=*/self.is_asleep);
      self.is_asleep = false;
      if (finished > 0 && context_.announce) context_.announce();
    }
  }

  std::vector<os::Atomic<bool>> was_cancelled_;  // By slot.
  std::vector<os::Atomic<bool>> has_missed_;     // Likewise.
  std::vector<RingThread> rings_{std::max(cpus_ - 1, 1U)};
  os::Atomic<std::uint32_t> started_{0};
  os::Atomic<bool> is_ending_{false};

  os::Mutex mutex_{os::LockRank::inside_method};  // It is held while a ring starts.
  os::Clock::time_point next_start_ GUARDED_BY(mutex_);
  os::Atomic<bool> has_tried_to_open_{false};
  Result<void> opened_;
};

Error unavailable(const Error& cause) {
  const std::error_code code = cause.code();
  std::string why = cause.message();
  if (code == std::errc::operation_not_permitted || code == std::errc::permission_denied) {
    why = text("io_uring is not permitted here (", ::strerrorname_np(code.value()),
               "; container seccomp profiles often block it, as does the sysctl "
               "kernel.io_uring_disabled)");
  } else if (code == std::errc::function_not_supported || code == std::errc::invalid_argument) {
    why = "io_uring is missing here (it needs Linux 5.13, and a seccomp profile can hide it)";
  }
  return explained(Errc::method_unavailable, "start io_uring", why, ": use the worker method");
}

}  // namespace

Result<std::unique_ptr<IoMethod>> make_io_uring_method(const MethodContext& context) {
  auto method = std::make_unique<IoUringMethod>(context);
  if (auto tried = method->try_a_ring(); !tried) return unavailable(tried.error());
  return method;
}

}  // namespace pageio::detail
