#include "sim/scheduler.hpp"

#include <semaphore.h>

#include <algorithm>
#include <bit>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iostream>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "sim/policy.hpp"
#include "sim/step_log.hpp"

namespace pageio::sim {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration step_time = 20ns;
constexpr std::uint64_t steps_between_checks = 256;
constexpr Clock::time_point never = Clock::time_point::max();

struct SimulatedThread {
  SimulatedThread(std::uint32_t id, const char* label) : number(id), name(label) {
    ::sem_init(&turn, 0, 0);
  }

  const std::uint32_t number;
  const char* const name;
  sem_t turn{};
  std::thread real;
  std::jmp_buf on_death{};
  const SimulatedThread* ancestor = nullptr;  // The one that was started under the killable name.

  bool is_killed = false;
  bool is_blocked = false;
  bool has_ended = false;
  bool was_woken = false;
  const void* channel = nullptr;
  Clock::time_point deadline = never;
  std::int64_t priority = 0;
  std::uint32_t place = 0;  // A byte for each of its last four steps.
  std::vector<std::uint32_t> held_ranks;
  StepLog log;
};

// Only the thread whose turn it is touches this, so it needs no lock.
class Scheduler {
 public:
  explicit Scheduler(const Options& options) : prng(options.seed), options_(options) {
    current = &add_thread("main");
  }

  Outcome run(const std::function<void()>& body) {
    guarded(body);
    invariant_check = nullptr;
    for (std::uint32_t number = 2; number <= threads_.size(); ++number) join(number);
    for (SimulatedThread& thread : threads_) {
      if (thread.real.joinable()) thread.real.join();
    }
    outcome_.threads = threads_.size();
    return outcome_;
  }

  void step(const StepLog::Entry& entry, std::uint32_t flavour) {
    if (is_checking_) return;
    SimulatedThread& self = *current;
    const auto kind = static_cast<std::uint32_t>(entry.kind);
    if (step_observer) step_observer(entry.kind, entry.object);
    now += step_time;
    self.log.add({++outcome_.steps, entry.kind, entry.object, entry.return_address});
    self.place = (self.place << 8) | ((kind + (flavour * 11)) & 0xFF);
    outcome_.digest = mix(outcome_.digest + (std::uint64_t{self.number} << 48) + kind +
                          (static_cast<std::uint64_t>(now.time_since_epoch().count()) << 4));
    if (++steps_without_progress > options_.max_steps_without_progress) {
      fail(detail::text("livelock: ", steps_without_progress - 1, " steps without progress"));
    }
    if (outcome_.steps % steps_between_checks == 0 && invariant_check) {
      is_checking_ = true;
      guarded(invariant_check);
      is_checking_ = false;
    }
    if (kills_left > 0 && self.ancestor != nullptr && policy_.kills_at(self.place)) {
      --kills_left;
      ++outcome_.kills;
      for (SimulatedThread& thread : threads_) thread.is_killed |= thread.ancestor == self.ancestor;
      unblock_if(std::mem_fn(&SimulatedThread::is_killed), false);
      die_if_killed(self);
    }

    if (now >= next_deadline_) wake_the_overdue();
    if (options_.pauses && policy_.pauses_at(self.place)) {
      block(nullptr, now + random_time(1us, 1ms));
    } else if (policy_.switches()) {
      give_way();
      pass_turn();
    } else if (policy_.by_priority() && has_new_rival_) {
      pass_turn();
    }
  }

  void give_way() { current->priority = --lowest_priority_; }

  bool block(const void* channel, Clock::time_point deadline) {
    SimulatedThread& self = *current;
    self.is_blocked = true;
    self.channel = channel;
    self.deadline = deadline;
    next_deadline_ = std::min(next_deadline_, deadline);
    std::erase(runnable_, &self);
    blocked_.push_back(&self);
    pass_turn();
    return self.was_woken;
  }

  void wake_all(const void* channel) {
    unblock_if([&](const SimulatedThread& thread) { return thread.channel == channel; }, true);
  }

  void wake_one(const void* channel) {
    const auto waiters = std::ranges::count(blocked_, channel, &SimulatedThread::channel);
    if (waiters == 0) return;
    std::uint64_t turn = prng.below(static_cast<std::uint64_t>(waiters));
    unblock_if(
        [&](const SimulatedThread& thread) { return thread.channel == channel && turn-- == 0; },
        true);
  }

  std::uint32_t spawn(const char* name, std::function<void()> body) {
    SimulatedThread& thread = add_thread(name);
    thread.ancestor = name == killable_name ? &thread : current->ancestor;
    thread.real = std::thread([this, &thread, own_body = std::move(body)]() mutable {
      wait_for_turn(thread);
      run_until_death(thread, own_body);
      own_body = nullptr;  // What it owns is destroyed in this thread's turn.
      thread.has_ended = true;
      std::erase(runnable_, &thread);
      wake_all(&thread);
      current = &choose();
      ::sem_post(&current->turn);
    });
    return thread.number;
  }

  void join(std::uint32_t number) {
    const SimulatedThread& thread = threads_[number - 1];
    if (!thread.has_ended) block(&thread, never);
  }

  [[noreturn]] void fail(const std::string& why) const {
    for (const SimulatedThread& thread : threads_) {
      if (thread.has_ended) continue;
      std::cerr << "thread " << thread.number << " (" << thread.name << ") "
                << (thread.is_blocked ? "is blocked" : "can run") << '\n';
      thread.log.print(std::cerr);
    }
    std::cerr << "seed " << options_.seed << " failed at step " << outcome_.steps << ", on thread "
              << current->number << ": " << why << '\n';
    options_.clean_up();
    std::_Exit(EXIT_FAILURE);
  }

  detail::Prng prng;
  Clock::time_point now{1s};  // The library takes a time of 0 for none.
  SimulatedThread* current = nullptr;
  std::uint64_t steps_without_progress = 0;
  std::string killable_name;
  std::uint32_t kills_left = 0;
  std::function<void()> invariant_check;
  std::function<void(Step, const void*)> step_observer;

 private:
  SimulatedThread& add_thread(const char* name) {
    SimulatedThread& thread = threads_.emplace_back(threads_.size() + 1, name);
    thread.priority = static_cast<std::int64_t>(prng.below(1U << 30));
    runnable_.push_back(&thread);
    has_new_rival_ = true;
    return thread;
  }

  void guarded(const std::function<void()>& work) const try {
    work();
  } catch (const std::exception& failure) {
    fail(failure.what());
  }

  void run_until_death(SimulatedThread& thread, const std::function<void()>& body) const {
    if (thread.is_killed) return;
    // NOLINTNEXTLINE(cert-err52-cpp, modernize-avoid-setjmp-longjmp): no destructor may run.
    if (setjmp(thread.on_death) == 0) guarded(body);
  }

  static void die_if_killed(SimulatedThread& thread) {
    // NOLINTNEXTLINE(cert-err52-cpp, modernize-avoid-setjmp-longjmp): see above.
    if (thread.is_killed) std::longjmp(thread.on_death, 1);
  }

  template <class IsChosen>
  void unblock_if(IsChosen is_chosen, bool is_woken) {
    std::erase_if(blocked_, [&](SimulatedThread* thread) {
      if (!is_chosen(*thread)) return false;
      thread->is_blocked = false;
      thread->was_woken = is_woken;
      runnable_.push_back(thread);
      return has_new_rival_ = true;
    });
  }

  void wake_the_overdue() {
    unblock_if([&](const SimulatedThread& thread) { return thread.deadline <= now; }, false);
    find_next_deadline();
  }

  void find_next_deadline() {
    next_deadline_ = never;
    for (const SimulatedThread* thread : blocked_) {
      next_deadline_ = std::min(next_deadline_, thread->deadline);
    }
  }

  SimulatedThread& choose() {
    if (runnable_.empty()) {
      find_next_deadline();
      if (next_deadline_ == never) fail("deadlock: every thread is blocked");
      if (next_deadline_ > now + options_.max_idle) {
        fail("deadlock: every thread is blocked, and only a time-out would end that");
      }
      now = std::max(now, next_deadline_);
      wake_the_overdue();
    }
    has_new_rival_ = false;
    if (!policy_.by_priority()) return *runnable_[prng.below(runnable_.size())];
    return **std::ranges::max_element(runnable_, {}, &SimulatedThread::priority);
  }

  void pass_turn() {
    SimulatedThread& self = *current;
    SimulatedThread& next = choose();
    if (&next == &self) return;
    current = &next;
    ::sem_post(&next.turn);
    wait_for_turn(self);
    die_if_killed(self);
  }

  static void wait_for_turn(SimulatedThread& thread) {
    while (::sem_wait(&thread.turn) != 0) {
    }
  }

  const Options options_;
  Policy policy_{prng};
  Outcome outcome_;
  std::deque<SimulatedThread> threads_;
  std::vector<SimulatedThread*> runnable_;
  std::vector<SimulatedThread*> blocked_;
  Clock::time_point next_deadline_ = never;  // No blocked thread has an earlier one.
  std::int64_t lowest_priority_ = 0;
  bool has_new_rival_ = false;  // A thread has become runnable since the last choice.
  bool is_checking_ = false;
};

Scheduler* scheduler = nullptr;

// Only the thread whose turn it is can crash, so the others stand still for the report.
extern "C" void report_crash(int signal) {
  // NOLINTNEXTLINE(bugprone-signal-handler, cert-msc54-cpp, cert-sig30-c): the process is ending.
  fail(::strsignal(signal));
}

void handle_crashes(void (*handler)(int)) {
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS}) (void)std::signal(signal, handler);
}

}  // namespace

Outcome run(const Options& options, const std::function<void()>& body) {
  Scheduler own(options);
  scheduler = &own;
  handle_crashes(report_crash);
  const Outcome outcome = own.run(body);
  handle_crashes(SIG_DFL);
  scheduler = nullptr;
  return outcome;
}

Clock::time_point Clock::now() noexcept { return scheduler->now; }
void fail(const std::string& why) noexcept { scheduler->fail(why); }
void note_progress() noexcept { scheduler->steps_without_progress = 0; }
detail::Prng& prng() noexcept { return scheduler->prng; }

Clock::duration random_time(Clock::duration least, Clock::duration most) noexcept {
  const auto doublings = std::bit_width(static_cast<std::uint64_t>(most / least));
  const Clock::duration low = least * (1LL << prng().below(static_cast<std::uint64_t>(doublings)));
  return std::min(low + Clock::duration(prng().below(static_cast<std::uint64_t>(low.count()))),
                  most);
}

void allow_kills(const char* thread_name, std::uint32_t count) {
  scheduler->killable_name = thread_name;
  scheduler->kills_left = count;
}

void set_invariant_check(std::function<void()> check) {
  std::swap(scheduler->invariant_check, check);  // Destroying the old one may take steps.
}

void set_step_observer(std::function<void(Step kind, const void* object)> observe) {
  scheduler->step_observer = std::move(observe);
}

void step(Step kind, const void* object, std::uint32_t flavour) noexcept {
  scheduler->step({0, kind, object, __builtin_return_address(0)}, flavour);
}

bool block(const void* channel, std::optional<Clock::time_point> deadline) noexcept {
  return scheduler->block(channel, deadline.value_or(never));
}

void give_way() noexcept { scheduler->give_way(); }
void wake_all(const void* channel) noexcept { scheduler->wake_all(channel); }
void wake_one(const void* channel) noexcept { scheduler->wake_one(channel); }

std::uint32_t spawn(const char* name, std::function<void()> body) {
  return scheduler->spawn(name, std::move(body));
}

void join(std::uint32_t thread) noexcept { scheduler->join(thread); }
std::uint32_t current_thread() noexcept { return scheduler->current->number; }
std::vector<std::uint32_t>& held_ranks() noexcept { return scheduler->current->held_ranks; }

}  // namespace pageio::sim
