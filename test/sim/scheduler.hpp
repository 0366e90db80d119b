// Runs the threads of a simulation one at a time, and switches between them as a seed says.
//
// Each simulated thread is a real one, which waits on a semaphore until it is its turn. Every use
// of an atomic, a mutex or a futex is a step, at which the turn may pass to another thread. Time is
// virtual: each step takes a few nanoseconds, and when no thread can run, the clock jumps to the
// next deadline. So a run depends on its seed alone, and a ten-second sync costs nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "testing/prng.hpp"

namespace pageio::sim {

struct Clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;

  static time_point now() noexcept;
};

struct Options {
  std::uint64_t seed = 1;

  // If every thread waits for longer than this, the run fails as a deadlock. A time-out can
  // therefore not hide a lost wake-up. It must exceed the slowest request or log flush.
  Clock::duration max_idle = std::chrono::milliseconds(100);

  // The run fails as a livelock if it takes this many steps without a call of `note_progress`.
  std::uint64_t max_steps_without_progress = 3'000'000;

  bool pauses = true;  // Whether threads are held up at random, which spoils a measured pace.

  // Runs before a failure ends the process, which runs no destructors.
  std::function<void()> clean_up = [] {};
};

struct Outcome {
  std::uint64_t digest = 0;  // Of which thread took each step, what kind it was, and when.
  std::uint64_t steps = 0;
  std::uint64_t threads = 0;
  std::uint64_t kills = 0;
};

// Runs `body` as the first thread, and returns when all threads have ended. A failure, an exception
// that leaves a thread, or a crash ends the process, with a report on standard error.
Outcome run(const Options& options, const std::function<void()>& body);

// The rest is for simulated threads.

[[noreturn]] void fail(const std::string& why) noexcept;
void note_progress() noexcept;

// For every random choice of the run.
detail::Prng& prng() noexcept;

// A time from `least` to `most`, in which each order of magnitude is about as likely as another.
Clock::duration random_time(Clock::duration least, Clock::duration most) noexcept;

// From now on, up to `count` threads with this name may die, each at any step and without running
// another instruction of its own, as a process does under SIGKILL. The threads that such a one has
// started die with it, and they must share no lock with others. Name them before they start.
void allow_kills(const char* thread_name, std::uint32_t count);

// Has `check` called between steps, every so often, until it is replaced. It takes no steps itself.
void set_invariant_check(std::function<void()> check);

// What the primitives are made of.

enum class Step : std::uint8_t {
  load,
  store,
  update,
  go_on,  // After a write, so that another thread can act on it before the writer's next statement.
  lock,
  unlock,
  wait,
  wake,
  sleep,
  start,
  join,
};

// Has `observe` called at each step, on the thread that takes it, until it is replaced.
void set_step_observer(std::function<void(Step kind, const void* object)> observe);

// `flavour` tells steps of one kind apart, by their memory order or their lock's rank.
[[gnu::noinline]] void step(Step kind, const void* object, std::uint32_t flavour = 0) noexcept;

// Blocks until `channel` is woken. False if the deadline came first. None of these three is a step,
// so nothing can come between a look at some state and the call.
bool block(const void* channel, std::optional<Clock::time_point> deadline = {}) noexcept;
void wake_all(const void* channel) noexcept;
void wake_one(const void* channel) noexcept;

// Puts the calling thread behind all others, in runs that go by priority. Else many threads that
// yield in a loop could keep the one that they wait for from ever running.
void give_way() noexcept;

// Threads are numbered from 1.
std::uint32_t spawn(const char* name, std::function<void()> body);
void join(std::uint32_t thread) noexcept;
std::uint32_t current_thread() noexcept;

// The ranks of the locks that the calling thread holds.
std::vector<std::uint32_t>& held_ranks() noexcept;

}  // namespace pageio::sim
