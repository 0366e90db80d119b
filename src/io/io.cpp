#include "io/io.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/check.hpp"
#include "base/errors.hpp"
#include "io/batch.hpp"
#include "os/futex.hpp"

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

void count_request(IoStats& stats, const Transfer& transfer, std::chrono::nanoseconds latency) {
  stats.retries += transfer.retries();
  if (transfer.failed()) ++stats.failures;
  if (transfer.offloaded()) stats.pages_offloaded += transfer.wanted_count();
  switch (transfer.operation()) {
    case IoOperation::read:
      ++stats.reads;
      stats.bytes_read += transfer.done_bytes();
      stats.read_latency.add(latency);
      break;
    case IoOperation::write:
      ++stats.writes;
      stats.bytes_written += transfer.done_bytes();
      stats.write_latency.add(latency);
      break;
    case IoOperation::sync: ++stats.syncs; break;
    case IoOperation::resize: break;
  }
}

}  // namespace

Io::Io(std::unique_ptr<IoMethod> method, const MethodContext& context, GapArea gaps)
    : memory_(context.memory),
      gaps_(gaps),
      slots_(context.max_requests),
      method_(std::move(method)),
      links_(context.max_requests),
      next_gap_(gaps.pages),
      free_gap_count_(gaps.pages) {
  for (std::uint32_t index = 0; index < context.max_requests; ++index) free_.push_back(index);
  std::iota(next_gap_.begin(), next_gap_.end(), 1);
}

template <class Call>
auto Io::with_method(Call call) const -> decltype(call(std::declval<IoMethod&>())) {
  const os::SharedLock lock(method_mutex_);
  if (!method_) return decltype(call(*method_))();
  return call(*method_);
}

Result<void> Io::attach(const IoFile& file, const std::filesystem::path& path) {
  return with_method([&](IoMethod& method) { return method.attach(file, path); });
}

void Io::detach(const IoFile& file) {
  with_method([&](IoMethod& method) { method.detach(file); });
}

bool Io::reads_reach_device(const IoFile& file) const {
  return with_method([&](IoMethod& method) { return method.reads_reach_device(file); });
}

WorkerStats Io::worker_stats() const {
  return with_method([](IoMethod& method) { return method.worker_stats(); });
}

Result<void> Io::set_io_workers(std::optional<std::uint32_t> count) {
  return with_method([&](IoMethod& method) { return method.set_io_workers(count); });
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

IoStats Io::stats() const {
  const os::Lock lock(stats_mutex_);
  return stats_;
}

IoStats Io::stats(const IoTarget& target) const {
  const os::Lock lock(stats_mutex_);
  return *target.stats;
}

std::vector<Io::InFlight> Io::in_flight() const {
  std::vector<InFlight> requests;
  const os::Lock lock(mutex_);
  for (std::uint32_t index = active_.front(); index != no_index; index = active_.next(index)) {
    const Clock::time_point submitted = slots_[index].submitted;
    if (submitted == Clock::time_point()) continue;
    const Transfer& transfer = slots_[index].transfer;
    requests.push_back({transfer.file_id(),
                        {.operation = transfer.operation(),
                         .offset = transfer.offset(),
                         .bytes = transfer.total_bytes(),
                         .age = Clock::now() - submitted}});
  }
  return requests;
}

IoError Io::run(IoOperation operation, const IoTarget& target, std::uint64_t offset,
                os::Atomic<bool>* failure_flag) {
  struct Outcome final : IoClient {
    void finished(const Transfer& transfer) noexcept override {
      io_error = transfer.io_error();
      if (io_error && flag != nullptr) *flag = true;
    }
    IoError io_error;
    os::Atomic<bool>* flag = nullptr;
  } outcome;
  outcome.flag = failure_flag;

  Batch batch(*this);
  if (!batch.begin(operation, target, offset, outcome)) return Errc::closed;
  const IoWaitRef wait_ref = batch.wait_ref();
  batch.commit();
  batch.submit(Batch::Then::wait);
  wait(wait_ref);
  return outcome.io_error;
}

bool Io::poll() {
  Completions completions;
  const std::size_t count =
      with_method([&](IoMethod& method) { return method.poll(completions.room()); });
  complete(completions.room().first(count));
  return count > 0;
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

void Io::wait_for_progress(IoWaitRef wait_ref) {
  Slot& slot = slots_[wait_ref.slot];
  const std::uint32_t step = slot.step.load();
  if (is_finished(wait_ref)) return;
  if ((step & phase_bits) == paused) {
    os::sleep_until(slot.paused_until.load());
    std::uint32_t seen = step;  // Of several waiters, one makes the next attempt.
    if (slot.step.compare_exchange_strong(seen, serial_of(step))) submit_again(slot);
    return;
  }
  if ((step & phase_bits) == with_the_method) {
    Completions completions;
    const RequestId id{.slot = wait_ref.slot, .serial = serial_of(step)};
    const std::size_t count =
        with_method([&](IoMethod& method) { return method.wait(id, completions.room()); });
    complete(completions.room().first(count));
    if (count > 0) return;
  }
  // Another thread holds the request, to submit it or to finish it.
  ++slot.sleepers;
  os::futex_wait(slot.step, step, os::Scope::process);
  --slot.sleepers;
}

bool Io::finish_oldest() {
  os::Lock lock(mutex_);
  if (active_.empty()) return false;
  const IoWaitRef oldest{.slot = active_.front(), .generation = slots_[active_.front()].generation};
  lock.unlock();
  wait(oldest);
  return true;
}

void Io::finish_transfers_of(std::uint64_t file_id) {
  const Clock::time_point start = Clock::now();
  const auto is_wanted = [&](const Slot& slot) {
    const Clock::time_point submitted = slot.submitted;
    return submitted != Clock::time_point() && submitted <= start &&
           slot.transfer.file_id() == file_id && slot.transfer.total_bytes() > 0;
  };
  for (;;) {
    os::Lock lock(mutex_);
    std::uint32_t index = active_.front();
    while (index != no_index && !is_wanted(slots_[index])) index = active_.next(index);
    if (index == no_index) return;
    const IoWaitRef wait_ref{.slot = index, .generation = slots_[index].generation};
    lock.unlock();
    wait(wait_ref);
  }
}

void Io::shutdown() {
  {
    const os::Lock lock(mutex_);
    closed_ = true;
  }
  while (finish_oldest()) {
  }
  const os::Lock lock(method_mutex_);
  if (method_) method_->shutdown();
  method_.reset();
}

bool Io::is_closed() const {
  const os::Lock lock(mutex_);
  return closed_;
}

Io::Slot* Io::try_acquire(std::uint32_t gap_pages) {
  const os::Lock lock(mutex_);
  if (closed_ || free_.empty()) return nullptr;
  const std::uint32_t index = free_.pop_front();
  active_.push_back(index);
  Slot& slot = slots_[index];
  slot.first_gap = free_gap_;
  slot.gap_count = std::min(gap_pages, free_gap_count_);
  free_gap_count_ -= slot.gap_count;
  for (std::uint32_t i = 0; i < slot.gap_count; ++i) free_gap_ = next_gap_[free_gap_];
  return &slot;
}

IoRequest Io::next_request(Slot& slot) {
  return slot.transfer.next_request({.slot = index_of(slot), .serial = slot.step.load()});
}

void Io::submit(std::span<const IoRequest> requests) {
  // Pairs with the load in `complete`. A method may pass a request through the kernel, where
  // neither the language's memory model nor ThreadSanitizer can follow it.
  for (const IoRequest& request : requests) {
    slots_[request.id.slot].step.store(request.id.serial, std::memory_order_release);
  }
  with_method([&](IoMethod& method) { method.submit(requests); });
  // Only now may a waiter ask the method. This fails if the request has been completed already.
  for (const IoRequest& request : requests) {
    Slot& slot = slots_[request.id.slot];
    std::uint32_t serial = request.id.serial;
    if (slot.step.compare_exchange_strong(serial, serial + with_the_method)) wake_sleepers(slot);
  }
}

void Io::complete(std::span<const IoCompletion> completions) {
  if (completions.empty()) return;
  const Clock::time_point now = Clock::now();
  for (const IoCompletion& completion : completions) {
    Slot& slot = slots_[completion.id.slot];
    PAGEIO_CHECK(serial_of(slot.step) == completion.id.serial);
    if (slot.transfer.advance(completion, memory_)) {
      record(slot, now);  // First, because the file may close once its client knows.
      slot.client->finished(slot.transfer);
      release(slot);
    } else if (completion.error == EAGAIN) {
      slot.paused_until = now + slot.transfer.pause_after_eagain();
      slot.step = next_serial(slot.step) + paused;
      wake_sleepers(slot);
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

void Io::record(const Slot& slot, Clock::time_point now) {
  const Transfer& transfer = slot.transfer;
  if (transfer.operation() == IoOperation::read) {
    read_pages_in_flight_.fetch_sub(transfer.wanted_count(), std::memory_order_relaxed);
  }
  const std::chrono::nanoseconds latency = now - slot.submitted.load(std::memory_order_relaxed);
  const os::Lock lock(stats_mutex_);
  count_request(stats_, transfer, latency);
  if (IoStats* of_file = transfer.target().stats) count_request(*of_file, transfer, latency);
}

void Io::release(Slot& slot) {
  {
    const os::Lock lock(mutex_);
    slot.submitted.store({}, std::memory_order_relaxed);
    if (slot.gap_count > 0) {
      std::uint32_t last = slot.first_gap;
      for (std::uint32_t i = 1; i < slot.gap_count; ++i) last = next_gap_[last];
      next_gap_[last] = std::exchange(free_gap_, slot.first_gap);
      free_gap_count_ += slot.gap_count;
    }
    ++slot.generation;
    slot.step = next_serial(slot.step);
    active_.erase(index_of(slot));
    free_.push_front(index_of(slot));
  }
  wake_sleepers(slot);
}

void Io::wake_sleepers(Slot& slot) {
  if (slot.sleepers > 0) os::futex_wake_all(slot.step, os::Scope::process);
}

}  // namespace pageio::detail
