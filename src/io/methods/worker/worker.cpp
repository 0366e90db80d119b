// The `worker` method, on the host's side.
//
// Handing a request over and being woken for it costs far more than a small read from the page
// cache, and blocking workers cap the device's queue at their number. Offloading everything
// therefore has cliffs, and `route` avoids them.

#include <array>
#include <utility>

#include "io/methods/active_threads.hpp"
#include "io/methods/cache_guess.hpp"
#include "io/methods/deferred.hpp"
#include "io/methods/methods.hpp"
#include "io/methods/pending_set.hpp"
#include "io/methods/worker/supervisor.hpp"
#include "os/lock.hpp"
#include "os/thread.hpp"

namespace pageio::detail {
namespace {

using os::Clock;

// Up to this size, a read from the page cache costs the caller less than handing it over.
constexpr std::uint64_t small_read_bytes = std::uint64_t{16} << 10;

class WorkerMethod final : public IoMethod {
 public:
  WorkerMethod(const IoOptions& options, const MethodContext& context, os::SharedMemory memory,
               Launcher launcher)
      : always_offload_(options.always_offload),
        slots_(context.max_requests),
        queue_memory_(std::move(memory)),
        deferred_(context, guess_),
        supervisor_(std::move(launcher), queue_) {
    queue_.workers().set_spare_cpus(cpus_ - 1);
    queue_.set_reads_advised(!always_offload_);
  }

  Result<void> start(std::optional<std::uint32_t> count) { return supervisor_.start(count); }

  Result<void> attach(const IoFile& file, const std::filesystem::path& /*path*/) override {
    supervisor_.share_file(file);
    return {};
  }

  void detach(const IoFile& file) override { supervisor_.withdraw_file(file); }

  void submit(std::span<const IoRequest> requests) override {
    if (requests.size() == 1 && stays_with_caller(requests[0])) {
      deferred_.add(requests[0]);
      return;
    }
    const std::uint32_t spare_cpus = cpus_ - std::min(cpus_, scanning_.count_in());
    std::array<std::uint32_t, 64> prepared;
    std::size_t count = 0;
    for (const IoRequest& request : requests) {
      if (route(request, spare_cpus) == Route::caller) {
        deferred_.add(request);
        continue;
      }
      queue_.prepare(request);
      pending_.add(request.id);
      prepared[count++] = request.id.slot;
      if (count == prepared.size())
        push(std::span(prepared).first(std::exchange(count, 0)), spare_cpus);
    }
    if (count > 0) push(std::span(prepared).first(count), spare_cpus);
  }

  std::size_t poll(std::span<IoCompletion> out) override {
    std::size_t count = 0;
    queue_.for_each_finished(slots_, [&](std::uint32_t slot) {
      const std::optional<RequestId> id = pending_.in_slot(slot);
      if (id && queue_.is_done(slot) && pending_.take(*id)) out[count++] = queue_.result(slot);
      return count < out.size();
    });
    return count;
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    while (pending_.contains(id)) {
      if (!queue_.is_done(id.slot)) {
        sleep_on(id.slot);
      } else if (pending_.take(id)) {
        out[0] = queue_.result(id.slot);
        return 1;
      }
    }
    return deferred_.run(id, out[0]) ? 1 : 0;
  }

  // If `poll` takes the completion first, its ECANCELED only has the read tried again.
  bool cancel(RequestId id) override {
    return deferred_.cancel(id) ||
           (queue_.withdraw(id, [&] { return pending_.contains(id); }) && pending_.take(id));
  }

  [[nodiscard]] MethodTraits traits() const override {
    return {.completes_without_wait = true, .needs_threads_to_overlap_syncs = true};
  }

  [[nodiscard]] bool allows_releasing_memory() const override { return true; }

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const override {
    return guess_.reads_reach_device(file);
  }

  [[nodiscard]] bool stamps_pages() const override { return true; }

  [[nodiscard]] WorkerStats worker_stats() const override { return supervisor_.stats(); }

  Result<void> set_io_workers(std::optional<std::uint32_t> count) override {
    supervisor_.set_count(count);
    return {};
  }

 private:
  enum class Route : std::uint8_t { caller, workers };

  [[nodiscard]] bool stays_with_caller(const IoRequest& request) const {
    return !moves_pages(request) || (request.awaited && !always_offload_);
  }

  // Also gives the advice that keeps the device's queue deep, however few the workers are.
  Route route(const IoRequest& request, std::uint32_t spare_cpus) {
    if (stays_with_caller(request)) return Route::caller;
    const bool has_no_advice = always_offload_ || !is_buffered_read(request);
    if (depth_needs_workers_ != has_no_advice) depth_needs_workers_ = has_no_advice;
    if (has_no_advice) return Route::workers;
    const bool cold = !request.sequential && guess_.expect_miss(request);
    if (cold) advise(request);
    if (spare_cpus == 0) return Route::caller;
    return cold || request.bytes > small_read_bytes ? Route::workers : Route::caller;
  }

  void push(std::span<const std::uint32_t> slots, std::uint32_t spare_cpus) {
    {
      const os::Lock lock(push_mutex_);
      for (const std::uint32_t slot : slots) queue_.push(slot);
    }
    queue_.workers().set_spare_cpus(spare_cpus);
    queue_.workers().wake_one();
  }

  void sleep_on(std::uint32_t slot) {
    if (const Clock::time_point now = Clock::now(); now >= next_inspection_.load()) {
      next_inspection_ = now + inspection_interval;
      supervisor_.inspect();
    }
    wire::WorkerTable& workers = queue_.workers();
    workers.lend_run_permit();
    if (queue_.backlog() > 0 && workers.wake_one() == wire::WorkerTable::Wake::none_asleep) {
      supervisor_.report_backlog(depth_needs_workers_ ? max_auto_workers : workers.run_permits());
    }
    queue_.sleep_on(slot, inspection_interval);
    workers.take_run_permit_back();
  }

  const bool always_offload_;
  const std::uint32_t slots_;
  const std::uint32_t cpus_ = os::usable_cpus();
  ActiveThreads scanning_;
  CacheGuess guess_;
  os::Atomic<Clock::time_point> next_inspection_{Clock::now() + inspection_interval};
  os::Atomic<bool> depth_needs_workers_{false};  // The latest request had no advice.

  os::SharedMemory queue_memory_;
  wire::WorkQueue queue_{queue_memory_.mapping.bytes()};
  os::Mutex push_mutex_{os::LockRank::inside_method};  // WorkQueue::push needs it.
  PendingSet pending_{slots_};
  DeferredRequests deferred_;
  Supervisor supervisor_;
};

}  // namespace

Result<std::unique_ptr<IoMethod>> make_worker_method(const IoOptions& options,
                                                     const MethodContext& context) {
  auto memory =
      os::SharedMemory::create("pageio-queue", wire::WorkQueue::bytes_for(context.max_requests));
  if (!memory) return memory.error();
  auto launcher = Launcher::create(options, context, *memory);
  if (!launcher) return launcher.error();
  auto method =
      std::make_unique<WorkerMethod>(options, context, *std::move(memory), *std::move(launcher));
  if (auto started = method->start(options.io_workers); !started) return started.error();
  return method;
}

}  // namespace pageio::detail
