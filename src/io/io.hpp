// Requests in flight, and waiting for them. It knows nothing of frames.
//
// Invariant 2: a request finishes without its issuer. The method's own thread completes it, or else
// any waiter can.
// Invariant 4: a request's slot and memory are reused only after its completion, never after a
// time-out. Waiters hold a slot number and a generation.
//
//   free --Batch::begin--> held --submit--> with the method --poll, wait--> held --finish--> free
//                           ^                                                 |
//                           +------------------ another attempt --------------+
//
// A waiter has no claim on the slot. By the time it looks, the request may have finished and the
// slot may serve a stranger's, which could be a long sync, or wait for the waiter. So each release
// raises the slot's generation, and a waiter stops as soon as that differs from its own.
//
// A waiter that cannot help, because a thread holds the request, sleeps on the slot's `step`, which
// changes when the request is submitted, paused, tried again or released. It reads `step` first and
// the generation second, and a release changes them in the opposite order. Otherwise it could find
// its request unfinished, then read the step of the free slot, and sleep on that for ever. It
// counts itself in `sleepers` before the kernel compares the step, and a waker changes the step
// before it reads that count, so one of the two always sees the other.
//
// A caller who must not block leaves an IoWatcher at the slot instead, by the same rule. It is
// woken at the next step, and then looks again.
//
// After EAGAIN a request is paused, and nobody holds it. The first to wait for it sleeps out the
// pause and makes the next attempt, so the pause costs nothing to those who want other requests.
//
// Nothing here has a lock for the whole pool. Each thread takes slots from its own part of the set,
// and counts its requests on its own cache lines. No list says which requests are in flight: the
// rare caller who needs to know looks at the slots that are taken.
#pragma once

#include <pageio/io_method.hpp>
#include <pageio/stats.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/list.hpp"
#include "io/counters.hpp"
#include "io/device.hpp"
#include "io/free_set.hpp"
#include "io/helpers.hpp"
#include "io/method_owner.hpp"
#include "io/transfer.hpp"
#include "os/futex.hpp"
#include "os/memory.hpp"

namespace pageio::detail {

// Names a request for as long as anybody may want to wait for it.
struct alignas(8) IoWaitRef {
  std::uint32_t slot;
  std::uint32_t generation;
};

// The owner of a request.
class IoClient {
 public:
  // Runs once, on whichever thread completes the request. It must not block.
  virtual void finished(const Transfer& transfer) noexcept = 0;

 protected:
  ~IoClient() = default;
};

// The owner of a request whose caller only waits for the outcome.
struct AwaitedRequest final : IoClient {
  void finished(const Transfer& transfer) noexcept override {
    io_error = transfer.io_error();
    if (!io_error && transfer.failed()) io_error = IoError(EIO);  // Some of its pages did.
    if (io_error && failure_flag != nullptr) *failure_flag = true;
  }

  IoError io_error;
  os::Atomic<bool>* failure_flag = nullptr;
};

// Waits for a request without a thread.
class IoWatcher {
 protected:
  ~IoWatcher() = default;

 private:
  friend class Io;

  // Runs on any thread, under a lock. It must not block.
  virtual void request_stepped() noexcept = 0;

  std::optional<std::uint32_t> slot_;  // From `watch` until `unwatch`.
  ListLink<IoWatcher> link_;
};

// Pages of the shared memory into which gaps are read. No two gaps in flight share one, because a
// file system that verifies its own checksums in the target buffer would fail.
struct GapArea {
  std::uint64_t offset = 0;
  std::uint32_t pages = 0;
  std::uint32_t page_bytes = 0;
};

// Thread-safe. Requests are made through a Batch.
class Io {
 public:
  struct InFlight {
    std::uint64_t file_id;
    RequestInFlight request;  // Without its path.
  };

  // `options` must be valid. `memory` is where the pages are, and must outlive the result.
  static Result<std::unique_ptr<Io>> open(const IoOptions& options, const os::SharedMemory& memory,
                                          GapArea gaps = {});
  Io(const Io&) = delete;
  Io& operator=(const Io&) = delete;
  ~Io() { shutdown(); }

  // For IoFile::id. It is never 0.
  std::uint64_t new_file_id() { return ++last_file_id_; }

  void set_device(IoTarget& target, std::uint64_t number);

  Result<void> attach(const IoFile& file, const std::filesystem::path& path);
  void detach(const IoFile& file);

  // Makes a sync or a resize, and waits for it. A failure sets the flag before later completions
  // are seen.
  IoError run(IoOperation operation, const IoTarget& target, std::uint64_t offset = 0,
              bool data_only = false, os::Atomic<bool>* failure_flag = nullptr);

  // Finishes the requests that are ready, without blocking. False if there were none.
  bool poll();

  // Blocks until the request has finished and its client has been told.
  void wait(IoWaitRef wait_ref);

  // The same, and returns for how long it blocked: 0 if the request was ready.
  std::chrono::nanoseconds wait_timed(IoWaitRef wait_ref);

  // Blocks until some request has made progress, or this one has finished. If the caller itself
  // took in completions, it returns when that was.
  std::optional<os::Clock::time_point> wait_for_progress(IoWaitRef wait_ref);

  // Has the watcher woken at the request's next step, and sees to it that there will be one. False
  // if the request has finished. It fails as Helpers::add does. Call `unwatch` before the next
  // time.
  Result<bool> watch(IoWaitRef wait_ref, IoWatcher& watcher);
  // When it returns, the watcher is not being woken, and will not be.
  void unwatch(IoWatcher& watcher);

  // Unless `is_done()`, these block until the given read, or any write, takes a step. Another read
  // that is completed meanwhile ends the first wait too.
  template <class IsDone>
  void wait_for_any_read(IoWaitRef read, IsDone is_done) {
    bool needs_us = false;
    reads_.sleep_unless([&] { return is_done() || (needs_us = !goes_on_alone(read)); });
    if (needs_us) wait_for_progress(read);
  }
  template <class IsDone>
  void wait_for_any_write(IsDone is_done, std::optional<os::Clock::duration> timeout = {}) {
    std::optional<IoWaitRef> needs_us;
    writes_.sleep_unless(
        [&] { return is_done() || (needs_us = oldest_write_that_needs_a_thread()); }, timeout);
    if (needs_us) wait(*needs_us);
  }
  // For whatever else makes such an `is_done` true.
  void wake_those_who_wait_for_writes() { writes_.wake(); }

  // While one of these lives, a thread needs a write to end, and none is held back.
  class Urgency {
   public:
    explicit Urgency(Io& io) : io_(io) {
      ++io_.urgencies_;
      io_.wake_those_who_wait_for_writes();
    }
    Urgency(const Urgency&) = delete;
    Urgency& operator=(const Urgency&) = delete;
    ~Urgency() { --io_.urgencies_; }

   private:
    Io& io_;
  };

  // Withdraws a read, if the method has not begun it. Its client then gets IoError::cancelled. Does
  // not block. False if the read is still in flight.
  bool cancel(IoWaitRef wait_ref);

  // Waits for the oldest read or write, and never for a sync. False if none has been submitted.
  bool finish_oldest_transfer();

  // Returns when a slot is free, or after shutdown. If it took the slot to find that out, those who
  // wait could keep it from those who try to use it, for ever.
  void wait_for_free_slot();

  std::optional<IoWaitRef> oldest_write_that_needs_a_thread();  // In order to end.

  // Waits for the file's oldest write, and for those that were submitted with it. False if it has
  // none.
  bool finish_oldest_writes_of(std::uint64_t file_id);

  // Tries to cancel the oldest batch of prefetches from before `time`. False if it cancelled none.
  bool cancel_oldest_prefetches(os::Clock::time_point time);

  // Tries to cancel each of the file's reads.
  void cancel_reads_of(std::uint64_t file_id);

  // Waits for the file's reads and writes that were submitted before the call.
  void finish_transfers_of(std::uint64_t file_id);
  void finish_syncs_of(std::uint64_t file_id);

  // Refuses new requests, finishes the others, and ends the method.
  void shutdown();

  [[nodiscard]] std::uint32_t slot_count() const {
    return static_cast<std::uint32_t>(slots_.size());
  }
  // Syncs take request slots, and must leave most to others.
  static constexpr std::uint32_t max_syncs_at_once = 16;
  [[nodiscard]] std::uint32_t syncs_at_once() const {
    return std::clamp(slot_count() / 4, 1U, max_syncs_at_once);
  }
  [[nodiscard]] bool is_finished(IoWaitRef wait_ref) const {
    return slots_[wait_ref.slot].generation.load() != wait_ref.generation;
  }
  [[nodiscard]] bool may_release_memory() const { return may_release_memory_; }
  [[nodiscard]] const MethodTraits& traits() const { return traits_; }
  [[nodiscard]] const EffectiveSettings& settings() const { return settings_; }  // Of the method.
  [[nodiscard]] Helpers& helpers() { return helpers_; }
  [[nodiscard]] bool reads_reach_device(const IoFile& file) const;
  [[nodiscard]] bool can_write_atomically(const IoFile& file, std::uint32_t page_bytes) const;
  [[nodiscard]] PoolCounters& counters() const { return counters_; }
  [[nodiscard]] std::vector<InFlight> in_flight() const;  // The oldest first.
  [[nodiscard]] WorkerStats worker_stats() const;
  Result<void> set_io_workers(std::optional<std::uint32_t> count);

  // An error, with the cause or the remedy where the code of a request's failure does not give it.
  [[nodiscard]] Error explain(std::error_code code, Error::Context context) const;

 private:
  friend class Batch;
  using Clock = os::Clock;

  // Threads that wait for whichever request of one kind takes a step first. A sleeper counts itself
  // before it looks at what it waits for, and a waker changes that before it looks at the count.
  struct alignas(os::cache_line_bytes) AnyStep {
    template <class IsDone>
    void sleep_unless(IsDone is_done, std::optional<Clock::duration> timeout = {}) {
      ++sleepers;
      const std::uint32_t seen = steps;
      if (!is_done()) os::futex_wait(steps, seen, os::Scope::process, timeout);
      --sleepers;
    }

    void wake() {
      if (sleepers == 0) return;
      ++steps;
      os::futex_wake_all(steps, os::Scope::process);
    }

    os::Atomic<std::uint32_t> sleepers{0};
    os::Atomic<std::uint32_t> steps{0};
  };

  struct alignas(os::cache_line_bytes) WatchLock {
    os::Mutex mutex{os::LockRank::io_watchers};
  };

  struct alignas(64) Slot {
    // The low bits say whether the attempt is yet to be submitted, was submitted, or is paused. The
    // others are the attempt's serial number, which the method sees in RequestId. It tells a late
    // waiter for one attempt from a waiter for the next.
    os::Atomic<std::uint32_t> step;
    os::Atomic<std::uint32_t> sleepers;
    os::Atomic<std::uint32_t> generation;
    std::uint32_t first_gap;  // A chain through `next_gap_`.
    std::uint32_t gap_count;
    bool is_awaited;
    IoClient* client;
    os::Atomic<std::uint32_t>* bulk_writes;  // Where it is counted, if it is one.
    os::Atomic<Clock::time_point> paused_until;

    // These change under the slot's WatchLock.
    os::Atomic<bool> is_watched;
    List<IoWatcher, &IoWatcher::link_> watchers;
    std::optional<std::uint32_t> helped;  // The last generation that a helper was given.

    // What any thread may ask about the request. The others hold only while `submitted` is not 0.
    os::Atomic<Clock::time_point> submitted;
    os::Atomic<std::uint64_t> file_id;
    os::Atomic<std::uint64_t> offset;
    os::Atomic<std::uint32_t> bytes;
    os::Atomic<IoOperation> operation;
    os::Atomic<bool> is_prefetch;

    Transfer transfer;
  };

  // A copy of those facts, all about one request.
  struct Submitted {
    IoWaitRef wait_ref;
    Clock::time_point time;
    std::uint64_t file_id;
    std::uint64_t offset;
    std::uint32_t bytes;  // 0 for a sync or a resize.
    IoOperation operation;
    bool is_prefetch;
  };

  Io(std::span<std::byte> memory, std::uint32_t slots, GapArea gaps);

  // Calls `visit(submitted)` for the requests in flight. False if a slot was taken and had none.
  template <class Visit>
  bool for_each_submitted(Visit visit) const;
  template <class IsWanted>
  std::optional<Submitted> oldest(IsWanted is_wanted) const;
  template <class IsWanted, class Visit>
  bool for_oldest_batch(IsWanted is_wanted, Visit visit);

  // A slot with up to `gap_pages` gap pages; null if none is free or `closed_`.
  Slot* try_acquire(FreeSet::Part part, std::uint32_t gap_pages);
  // For a caller who found no slot, and no transfer to wait for.
  void wait_for_syncs_or_builders(std::uint32_t earlier_tries);
  [[nodiscard]] std::uint32_t index_of(const Slot& slot) const {
    return static_cast<std::uint32_t>(&slot - slots_.items().data());
  }
  IoRequest next_request(Slot& slot);
  Clock::time_point submit_first(std::span<const IoRequest> requests);  // Returns when.
  void submit(std::span<const IoRequest> requests);
  void complete(std::span<const IoCompletion> completions, Clock::time_point now);
  void submit_again(Slot& slot);
  void finish(Slot& slot, Clock::time_point now);
  void release(Slot& slot);
  void wake_waiters(Slot& slot);
  // Whether the request has finished, or will take its next step without a thread that waits for
  // it.
  bool goes_on_alone(IoWaitRef wait_ref);
  Result<void> give_to_a_helper(IoWaitRef wait_ref, Helpers::Work kind);
  os::Atomic<std::uint32_t>& bulk_writes_on(const Device& device) {
    return bulk_writes_[device.index()];
  }
  os::Mutex& watch_lock(std::uint32_t slot) {
    return watch_locks_[slot % watch_locks_.size()].mutex;
  }

  std::span<std::byte> memory_;
  GapArea gaps_;
  os::ZeroedArray<Slot> slots_;
  FreeSet free_slots_;
  FreeSet free_gaps_;
  std::vector<std::uint32_t> next_gap_;  // A link belongs to the request that has its gap.
  // These four never change once the method has started.
  bool method_stamps_ = false;
  bool may_release_memory_ = false;
  MethodTraits traits_;
  EffectiveSettings settings_;
  os::Atomic<bool> closed_{false};
  os::Atomic<std::uint64_t> last_file_id_{0};
  os::Atomic<std::uint32_t> urgencies_{0};
  std::array<os::Atomic<std::uint32_t>, Device::max_count> bulk_writes_{};  // Units, by device.
  AnyStep reads_;
  AnyStep writes_;
  std::array<WatchLock, 16> watch_locks_;
  Device own_device_;  // For a method without `has_device_queue`, and in the thread simulation.
  Helpers helpers_;
  MethodOwner method_;
  mutable PoolCounters counters_;
};

}  // namespace pageio::detail
