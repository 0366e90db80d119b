// Takes the place of the files in src/os whose system calls block, or whose answers vary.
#include <sys/eventfd.h>

#include <cerrno>

#include "os/event.hpp"
#include "os/file_io.hpp"
#include "os/futex.hpp"
#include "os/memory.hpp"
#include "os/page_cache.hpp"
#include "os/thread.hpp"

namespace pageio::os {
namespace {

// Those who wait for any event share this channel, and look again when one is notified.
const char any_event = 0;

// As in the kernel, nothing comes between the comparison and the sleep, and a wait may end for no
// reason.
template <class Word>
void wait_on_low_half(const Atomic<Word>& word, Word expected,
                      std::optional<Clock::time_point> deadline) {
  sim::step(sim::Step::wait, &word);
  const bool is_unchanged = static_cast<std::uint32_t>(word.peek() ^ expected) == 0;
  if (is_unchanged && sim::prng().below(64) != 0) sim::block(&word, deadline);
}

void wake_channel(const void* channel) {
  sim::step(sim::Step::wake, channel);
  sim::wake_all(channel);
}

template <class Duration>
std::optional<Clock::time_point> deadline_after(std::optional<Duration> timeout) {
  return timeout ? std::optional(Clock::now() + *timeout) : std::nullopt;
}

}  // namespace

void futex_wait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Scope /*scope*/,
                std::optional<std::chrono::nanoseconds> timeout) noexcept {
  wait_on_low_half(word, expected, deadline_after(timeout));
}

void futex_wait_low(const Atomic<std::uint64_t>& word, std::uint64_t expected,
                    std::optional<std::chrono::nanoseconds> timeout) noexcept {
  wait_on_low_half(word, expected, deadline_after(timeout));
}

void futex_wake_all(const Atomic<std::uint32_t>& word, Scope /*scope*/) noexcept {
  wake_channel(&word);
}

void futex_wake_all_low(const Atomic<std::uint64_t>& word) noexcept { wake_channel(&word); }

Result<Thread> start_thread(const char* name, std::function<void()> body) {
  return Thread(name, std::move(body));
}

std::uint32_t usable_cpus() { return 1U << sim::prng().below(5); }

// They are small, so that tiny pools have some.
std::size_t huge_page_bytes() noexcept { return std::size_t{128} << 10; }

void move_to_huge_pages(std::span<std::byte> /*memory*/) noexcept {}
int make_huge_page(std::span<std::byte> /*memory*/) noexcept {
  return sim::prng().below(4) == 0 ? ENOMEM : 0;
}

// The events are real ones, but nobody waits for them in the kernel.
void wait_readable(std::span<pollfd> descriptors, Timeout timeout) noexcept {
  sim::step(sim::Step::wait, &any_event);
  for (pollfd& entry : descriptors) entry.events = POLLIN;
  const std::optional<Clock::time_point> deadline = deadline_after(timeout);
  while (::poll(descriptors.data(), descriptors.size(), 0) == 0 &&
         sim::block(&any_event, deadline)) {
  }
}

Result<EventFd> EventFd::create() {
  EventFd event;
  event.descriptor_ = Descriptor::adopt(::eventfd(0, EFD_NONBLOCK), "create an event").value();
  return event;
}

void EventFd::notify() const noexcept {
  ::eventfd_write(descriptor(), 1);
  sim::wake_all(&any_event);
}

void EventFd::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(descriptor(), &count);
}

std::int64_t read_cached_at(int descriptor, std::span<const iovec> into,
                            std::uint64_t offset) noexcept {
  return is_cached(descriptor, offset) ? read_at(descriptor, into, offset) : -EAGAIN;
}

bool may_be_cached(int descriptor, std::uint64_t offset) noexcept {
  return is_cached(descriptor, offset);
}
bool is_cached(int /*descriptor*/, std::uint64_t /*offset*/) noexcept { return sim::prng().coin(); }

void advise_will_need(int /*descriptor*/, std::uint64_t /*offset*/,
                      std::uint64_t /*bytes*/) noexcept {}

}  // namespace pageio::os
