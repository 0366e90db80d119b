#include "io/io.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.hpp"
#include "base/errors.hpp"
#include "io/batch.hpp"
#include "io/start_method.hpp"

namespace pageio::detail {
namespace {

// The low bits of a slot's step.
enum Phase : std::uint32_t { held_by_a_thread, with_the_method, paused, phase_bits };

std::uint32_t serial_of(std::uint32_t step) { return step & ~std::uint32_t{phase_bits}; }
std::uint32_t next_serial(std::uint32_t step) { return (step | phase_bits) + 1; }

// Room for the completions of one call. It is not cleared, which would cost more than the call.
class Completions {
 public:
  Completions() {}  // NOLINT(modernize-use-equals-default): the union would delete it.
  std::span<IoCompletion> room() { return items_; }

 private:
  union {
    std::array<IoCompletion, 32> items_;
  };
};

}  // namespace

Result<std::unique_ptr<Io>> Io::open(const IoOptions& options, const os::SharedMemory& memory,
                                     GapArea gaps) {
  std::unique_ptr<Io> io(new Io(memory.mapping.bytes(), options.max_requests, gaps));
  auto started = start_method(options, {.memory = memory.mapping.bytes(),
                                        .memory_descriptor = memory.descriptor.get(),
                                        .max_requests = options.max_requests,
                                        .announce = [self = io.get()] { self->poll(); }});
  if (!started) return started.error();
  io->method_stamps_ = started->method->stamps_pages();
  io->may_release_memory_ = started->method->allows_releasing_memory();
  io->traits_ = started->method->traits();
  io->settings_ = std::move(started->settings);
  io->method_.start(std::move(started->method));
  return io;
}

Io::Io(std::span<std::byte> memory, std::uint32_t slots, GapArea gaps)
    : memory_(memory),
      gaps_(gaps),
      slots_(slots),
      free_slots_(slots),
      free_gaps_(gaps.pages),
      next_gap_(gaps.pages) {}

void Io::set_device(IoTarget& target, [[maybe_unused]] std::uint64_t number) {
  target.device = &own_device_;
#ifndef PAGEIO_SIMULATION  // Each of its runs has a clock of its own.
  if (traits_.has_device_queue) target.device = &Device::of(number);
#endif
}

Result<void> Io::attach(const IoFile& file, const std::filesystem::path& path) {
  return method_.call([&](IoMethod& method) { return method.attach(file, path); });
}

void Io::detach(const IoFile& file) {
  method_.call([&](IoMethod& method) { method.detach(file); });
  counters_.flush();
}

bool Io::reads_reach_device(const IoFile& file) const {
  return method_.call([&](IoMethod& method) { return method.reads_reach_device(file); });
}

bool Io::can_write_atomically(const IoFile& file, std::uint32_t page_bytes) const {
  return method_.call(
      [&](IoMethod& method) { return method.can_write_atomically(file, page_bytes); });
}

WorkerStats Io::worker_stats() const {
  return method_.call([](IoMethod& method) { return method.worker_stats(); });
}

Result<void> Io::set_io_workers(std::optional<std::uint32_t> count) {
  return method_.call([&](IoMethod& method) { return method.set_io_workers(count); });
}

Error Io::explain(std::error_code code, Error::Context context) const {
  if (code == Errc::worker_failed) {
    context.detail = text(code.message(), " (", worker_stats().last_failure, ")");
  } else if (code == std::errc::file_too_large) {
    context.detail =
        text("cannot ", context.operation,
             ": the file would pass the limit of its file system, or ulimit -f (RLIMIT_FSIZE)");
  }
  return {code, std::move(context)};
}

// A release clears `submitted` and then raises the generation, and only after that can the next
// request store its facts. So if the generation is the same afterwards, they are all of one
// request.
template <class Visit>
bool Io::for_each_submitted(Visit visit) const {
  bool all_were_submitted = true;
  free_slots_.for_each_taken([&](std::uint32_t index) {
    const Slot& slot = slots_[index];
    const Submitted seen{.wait_ref = {.slot = index, .generation = slot.generation},
                         .time = slot.submitted,
                         .file_id = slot.file_id,
                         .offset = slot.offset,
                         .bytes = slot.bytes,
                         .operation = slot.operation,
                         .is_prefetch = slot.is_prefetch};
    if (seen.time == Clock::time_point() || is_finished(seen.wait_ref)) {
      all_were_submitted = false;
    } else {
      visit(seen);
    }
  });
  return all_were_submitted;
}

template <class IsWanted>
std::optional<Io::Submitted> Io::oldest(IsWanted is_wanted) const {
  std::optional<Submitted> found;
  for_each_submitted([&](const Submitted& request) {
    if (is_wanted(request) && (!found || request.time < found->time)) found = request;
  });
  return found;
}

std::vector<Io::InFlight> Io::in_flight() const {
  std::vector<Submitted> found;
  for_each_submitted([&](const Submitted& request) { found.push_back(request); });
  std::ranges::sort(found, {}, [](const Submitted& request) {
    return std::pair(request.time, request.wait_ref.slot);
  });
  const Clock::time_point now = Clock::now();
  std::vector<InFlight> requests;
  requests.reserve(found.size());
  for (const Submitted& request : found) {
    requests.push_back({request.file_id,
                        {.operation = request.operation,
                         .offset = request.offset,
                         .bytes = request.bytes,
                         .age = now - request.time}});
  }
  return requests;
}

IoError Io::run(IoOperation operation, const IoTarget& target, std::uint64_t offset, bool data_only,
                os::Atomic<bool>* failure_flag) {
  AwaitedRequest request;
  request.failure_flag = failure_flag;
  Batch batch(*this);
  if (!batch.begin(operation, target, offset, request)) return Errc::closed;
  if (data_only) batch.mark_data_only();
  batch.commit_and_wait();
  return request.io_error;
}

bool Io::poll() {
  Completions completions;
  for (bool found_any = false;; found_any = true) {
    const std::size_t count =
        method_.call([&](IoMethod& method) { return method.poll(completions.room()); });
    if (count > 0) complete(completions.room().first(count), Clock::now());
    if (count < completions.room().size()) return found_any || count > 0;
  }
}

void Io::wait(IoWaitRef wait_ref) {
  while (!is_finished(wait_ref)) wait_for_progress(wait_ref);
}

std::chrono::nanoseconds Io::wait_timed(IoWaitRef wait_ref) {
  while (!is_finished(wait_ref) && poll()) {
  }
  if (is_finished(wait_ref)) return {};
  const Clock::time_point start = Clock::now();
  wait(wait_ref);
  return std::max(Clock::now() - start, Clock::duration(1));
}

std::optional<os::Clock::time_point> Io::wait_for_progress(IoWaitRef wait_ref) {
  Slot& slot = slots_[wait_ref.slot];
  const std::uint32_t step = slot.step.load();
  if (is_finished(wait_ref)) return std::nullopt;
  if ((step & phase_bits) == paused) {
    os::sleep_until(slot.paused_until.load());
    std::uint32_t seen = step;  // Of several waiters, one makes the next attempt.
    if (slot.step.compare_exchange_strong(seen, serial_of(step))) submit_again(slot);
    return std::nullopt;
  }
  if ((step & phase_bits) == with_the_method) {
    Completions completions;
    const RequestId id{.slot = wait_ref.slot, .serial = serial_of(step)};
    const std::size_t count =
        method_.call([&](IoMethod& method) { return method.wait(id, completions.room()); });
    if (count > 0) {
      const Clock::time_point now = Clock::now();
      complete(completions.room().first(count), now);
      return now;
    }
  }
  // Another thread holds the request, to submit it or to finish it.
  ++slot.sleepers;
  os::futex_wait(slot.step, step, os::Scope::process);
  --slot.sleepers;
  return std::nullopt;
}

Result<bool> Io::watch(IoWaitRef wait_ref, IoWatcher& watcher) {
  {
    Slot& slot = slots_[wait_ref.slot];
    const os::Lock lock(watch_lock(wait_ref.slot));
    slot.is_watched = true;
    if (is_finished(wait_ref)) return false;
    watcher.slot_ = wait_ref.slot;
    slot.watchers.push_back(watcher);
  }
  if (goes_on_alone(wait_ref)) return true;
  if (auto given = give_to_a_helper(wait_ref, Helpers::Work::request); !given) return given.error();
  return true;
}

void Io::unwatch(IoWatcher& watcher) {
  if (const std::optional<std::uint32_t> slot = std::exchange(watcher.slot_, std::nullopt)) {
    const os::Lock lock(watch_lock(*slot));
    slots_[*slot].watchers.erase(watcher);
  }
}

bool Io::goes_on_alone(IoWaitRef wait_ref) {
  const std::uint32_t step = slots_[wait_ref.slot].step.load();
  if (is_finished(wait_ref) || (step & phase_bits) == held_by_a_thread) return true;
  const RequestId id{.slot = wait_ref.slot, .serial = serial_of(step)};
  return (step & phase_bits) == with_the_method &&
         method_.call([&](IoMethod& method) { return method.watch(id); });
}

std::optional<IoWaitRef> Io::oldest_write_that_needs_a_thread() {
  const auto write = oldest([&](const Submitted& request) {
    return request.operation == IoOperation::write && !goes_on_alone(request.wait_ref);
  });
  return write ? std::optional(write->wait_ref) : std::nullopt;
}

// Many watchers of one slow request must not take a thread each.
Result<void> Io::give_to_a_helper(IoWaitRef wait_ref, Helpers::Work kind) {
  Slot& slot = slots_[wait_ref.slot];
  const os::Lock lock(watch_lock(wait_ref.slot));
  if (slot.helped == wait_ref.generation || is_finished(wait_ref)) return {};
  Result<void> added = helpers_.add(kind, [this, wait_ref] { wait(wait_ref); });
  if (added) slot.helped = wait_ref.generation;
  return added;
}

bool Io::cancel(IoWaitRef wait_ref) {
  Slot& slot = slots_[wait_ref.slot];
  const std::uint32_t step = slot.step.load();
  if (is_finished(wait_ref)) return true;
  const RequestId id{.slot = wait_ref.slot, .serial = serial_of(step)};
  if ((step & phase_bits) != with_the_method ||
      !method_.call([&](IoMethod& method) { return method.cancel(id); })) {
    return false;
  }
  slot.transfer.cancel();
  finish(slot, Clock::now());
  return true;
}

bool Io::finish_oldest_transfer() {
  const auto transfer = oldest([](const Submitted& request) { return request.bytes > 0; });
  if (transfer) wait(transfer->wait_ref);
  return transfer.has_value();
}

void Io::wait_for_free_slot() {
  for (std::uint32_t tries = 0; !closed_ && !free_slots_.has_free();) {
    if (!finish_oldest_transfer()) wait_for_syncs_or_builders(tries++);
  }
}

// Calls `visit(wait_ref)` for the oldest of the wanted requests, and those that came with it.
template <class IsWanted, class Visit>
bool Io::for_oldest_batch(IsWanted is_wanted, Visit visit) {
  const std::optional<Submitted> first = oldest(is_wanted);
  if (!first) return false;
  for_each_submitted([&](const Submitted& request) {
    if (request.time <= first->time && is_wanted(request)) visit(request.wait_ref);
  });
  return true;
}

bool Io::finish_oldest_writes_of(std::uint64_t file_id) {
  const auto is_its_write = [&](const Submitted& request) {
    return request.file_id == file_id && request.operation == IoOperation::write;
  };
  return for_oldest_batch(is_its_write, [&](IoWaitRef write) { wait(write); });
}

bool Io::cancel_oldest_prefetches(Clock::time_point time) {
  const auto is_optional = [&](const Submitted& request) {
    return request.is_prefetch && request.time < time;
  };
  bool has_cancelled = false;
  for_oldest_batch(is_optional, [&](IoWaitRef read) { has_cancelled |= cancel(read); });
  return has_cancelled;
}

void Io::cancel_reads_of(std::uint64_t file_id) {
  for_each_submitted([&](const Submitted& request) {
    if (request.file_id == file_id && request.operation == IoOperation::read) {
      cancel(request.wait_ref);
    }
  });
}

void Io::finish_transfers_of(std::uint64_t file_id) {
  for_each_submitted([&](const Submitted& request) {
    if (request.file_id == file_id && request.bytes > 0) wait(request.wait_ref);
  });
}

void Io::finish_syncs_of(std::uint64_t file_id) {
  for_each_submitted([&](const Submitted& request) {
    if (request.file_id == file_id && request.operation == IoOperation::sync)
      wait(request.wait_ref);
  });
}

// A thread that is building a request waits for no I/O, so its slot will be worth waiting for
// sooner than a sync's. That takes long only if it must search a pool whose frames are nearly all
// pinned.
void Io::wait_for_syncs_or_builders(std::uint32_t earlier_tries) {
  constexpr std::uint32_t tries_before_sleep = 16;
  std::optional<Submitted> first;
  bool has_transfer = false;
  const bool all_were_submitted = for_each_submitted([&](const Submitted& request) {
    has_transfer |= request.bytes > 0;
    if (!first || request.time < first->time) first = request;
  });
  if (first && all_were_submitted && !has_transfer) {
    wait(first->wait_ref);
  } else if (earlier_tries < tries_before_sleep) {
    os::yield();
  } else {
    os::sleep_for(std::chrono::milliseconds(1));
  }
}

// A thread takes its slot before it looks at `closed_`, and this sets that before it looks at the
// slots. So either that thread gives up, or its request is waited for.
void Io::shutdown() {
  helpers_.finish(Helpers::Work::copies);
  closed_ = true;
  while (!for_each_submitted([&](const Submitted& request) { wait(request.wait_ref); })) {
    os::yield();
  }
  helpers_.finish(Helpers::Work::request);
  helpers_.finish(Helpers::Work::sync);
  method_.end();
}

Io::Slot* Io::try_acquire(FreeSet::Part part, std::uint32_t gap_pages) {
  Slot* slot = nullptr;
  free_slots_.take(1, part, [&](std::uint32_t index) { slot = &slots_[index]; });
  if (slot == nullptr) return nullptr;
  if (closed_) {
    free_slots_.give_back(index_of(*slot));
    return nullptr;
  }
  std::uint32_t* link = &slot->first_gap;
  slot->gap_count = free_gaps_.take(gap_pages, FreeSet::Part::all, [&](std::uint32_t gap) {
    *std::exchange(link, &next_gap_[gap]) = gap;
  });
  return slot;
}

IoRequest Io::next_request(Slot& slot) {
  return slot.transfer.next_request({.slot = index_of(slot), .serial = slot.step.load()});
}

os::Clock::time_point Io::submit_first(std::span<const IoRequest> requests) {
  const Clock::time_point now = Clock::now();
  for (const IoRequest& request : requests) {
    Slot& slot = slots_[request.id.slot];
    slot.is_awaited = request.awaited;
    slot.file_id.store(request.file.id, std::memory_order_release);
    slot.offset.store(request.offset, std::memory_order_release);
    slot.bytes.store(static_cast<std::uint32_t>(request.bytes), std::memory_order_release);
    slot.operation.store(request.operation, std::memory_order_release);
    slot.submitted.store(now, std::memory_order_release);
  }
  // If there is no helper for a sync, whoever waits for it carries it out.
  const IoRequest& first = requests[0];
  const bool needs_helper = first.operation == IoOperation::sync && !first.awaited &&
                            traits_.needs_threads_to_overlap_syncs;
  const IoWaitRef sync{.slot = first.id.slot, .generation = slots_[first.id.slot].generation};
  submit(requests);
  if (needs_helper) (void)give_to_a_helper(sync, Helpers::Work::sync);
  return now;
}

void Io::submit(std::span<const IoRequest> requests) {
  // Pairs with the load in `complete`. A method may pass a request through the kernel, where
  // neither the language's memory model nor ThreadSanitizer can follow it.
  for (const IoRequest& request : requests) {
    slots_[request.id.slot].step.store(request.id.serial, std::memory_order_release);
  }
  method_.call([&](IoMethod& method) { method.submit(requests); });
  // Only now may a waiter ask the method. This fails if the request has been completed already.
  for (const IoRequest& request : requests) {
    Slot& slot = slots_[request.id.slot];
    std::uint32_t serial = request.id.serial;
    if (slot.step.compare_exchange_strong(serial, serial + with_the_method)) wake_waiters(slot);
  }
}

void Io::complete(std::span<const IoCompletion> completions, Clock::time_point now) {
  for (const IoCompletion& completion : completions) {
    Slot& slot = slots_[completion.id.slot];
    PAGEIO_CHECK(serial_of(slot.step) == completion.id.serial);
    if (slot.transfer.advance(completion, memory_)) {
      finish(slot, now);
    } else if (completion.error == EAGAIN) {
      slot.paused_until = now + slot.transfer.pause_after_eagain();
      slot.step = next_serial(slot.step) + paused;
      wake_waiters(slot);
    } else {
      slot.step = next_serial(slot.step);
      submit_again(slot);
    }
  }
}

void Io::submit_again(Slot& slot) {
  const IoRequest again = next_request(slot);
  submit(std::span(&again, 1));
}

void Io::finish(Slot& slot, Clock::time_point now) {
  // First, because the file may close once its client knows.
  const Clock::time_point start = slot.submitted.load(std::memory_order_relaxed);
  counters_.count(slot.transfer, now - start);
  if (slot.transfer.is_demand_on_device() && traits_.has_device_queue)
    slot.transfer.target().device->note_demand(start, now, slot.is_awaited);
  slot.client->finished(slot.transfer);
  release(slot);
}

void Io::release(Slot& slot) {
  for (std::uint32_t i = 0, gap = slot.first_gap; i < slot.gap_count; ++i) {
    free_gaps_.give_back(std::exchange(gap, next_gap_[gap]));
  }
  if (auto* units = std::exchange(slot.bulk_writes, nullptr))
    units->fetch_sub(Device::units_of(slot.transfer.total_bytes()));
  slot.submitted.store({}, std::memory_order_relaxed);
  slot.generation.store(slot.generation + 1, std::memory_order_release);
  slot.step = next_serial(slot.step);
  wake_waiters(slot);
  free_slots_.give_back(index_of(slot));
}

void Io::wake_waiters(Slot& slot) {
  if (slot.sleepers > 0) os::futex_wake_all(slot.step, os::Scope::process);
  reads_.wake();
  if (slot.operation.load(std::memory_order_relaxed) != IoOperation::read) writes_.wake();
  if (!slot.is_watched) return;
  const os::Lock lock(watch_lock(index_of(slot)));
  slot.is_watched = false;
  while (IoWatcher* watcher = slot.watchers.front()) {
    slot.watchers.erase(*watcher);
    watcher->request_stepped();
  }
}

}  // namespace pageio::detail
