// The `worker` method, on the host's side.
//
// Handing a request over and being woken for it costs far more than a small read from the page
// cache, and blocking workers cap the device's queue at their number. Offloading everything
// therefore has cliffs, and `goes_to_a_worker` avoids them.

#include <utility>

#include "base/errors.hpp"
#include "io/methods/methods.hpp"
#include "io/methods/queued_method.hpp"
#include "io/methods/worker/supervisor.hpp"
#include "os/futex.hpp"

namespace pageio::detail {
namespace {

class WorkerMethod final : public QueuedMethod {
 public:
  WorkerMethod(const IoOptions& options, const MethodContext& context, os::SharedMemory memory,
               Launcher launcher)
      : QueuedMethod(context, std::move(memory)),
        always_offload_(options.always_offload),
        supervisor_(std::move(launcher), queue_) {
    queue_.workers().set_spare_cpus(cpus_ - 1);
    queue_.set_reads_advised(!always_offload_);
  }

  ~WorkerMethod() override {
    if (!has_announcer_.exchange(false)) return;
    ++queue_.watched_ends();
    os::futex_wake_all(queue_.watched_ends(), os::Scope::shared_memory);
    announcer_.join();
  }

  Result<void> start(std::optional<std::uint32_t> count) { return supervisor_.start(count); }

  Result<void> attach(const IoFile& file, const std::filesystem::path& /*path*/) override {
    supervisor_.share_file(file);
    return {};
  }

  void detach(const IoFile& file) override { supervisor_.withdraw_file(file); }

  void submit(std::span<const IoRequest> requests) override {
    if (requests.size() == 1 && stays_with_caller(requests[0])) {
      defer(requests[0]);
      return;
    }
    // An event loop would have a thread woken for this read, which takes ten times as long.
    const IoRequest& first = requests[0];
    if (requests.size() == 1 && first.is_demand && !always_offload_ && is_buffered_read(first) &&
        first.bytes <= small_read_bytes && read_at_once(first) == 0)
      return;
    const std::uint32_t spare = spare_cpus();
    bool has_pushed = false;
    for (const IoRequest& request : requests) {
      if (!goes_to_a_worker(request, spare)) {
        defer(request);
      } else {
        prepare(request);
        push(request);
        has_pushed = true;
      }
    }
    if (!has_pushed) return;
    queue_.workers().set_spare_cpus(spare);
    queue_.workers().wake_one();
    supervisor_.note_work();
  }

  [[nodiscard]] bool stamps_pages() const override { return true; }

  [[nodiscard]] WorkerStats worker_stats() const override { return supervisor_.stats(); }

  Result<void> set_io_workers(std::optional<std::uint32_t> count) override {
    supervisor_.set_count(count);
    return {};
  }

 private:
  // Syncs and resizes always run in the host, where no death can swallow their error.
  [[nodiscard]] bool stays_with_caller(const IoRequest& request) const {
    return request.segments.empty() || (request.awaited && !always_offload_);
  }

  // Also gives the advice that keeps the device's queue deep, however few the workers are.
  bool goes_to_a_worker(const IoRequest& request, std::uint32_t spare_cpus) {
    if (stays_with_caller(request)) return false;
    if (always_offload_ || !is_buffered_read(request)) return true;
    const bool cold = advise_if_cold(request);
    return spare_cpus > 0 && (cold || request.bytes > small_read_bytes);
  }

  // Somebody wants a request to end.
  void call_workers() {
    if (queue_.backlog() > 0) queue_.workers().wake_one();
  }

  void sleep_on(RequestId id) override {
    queue_.workers().lend_run_permit();
    call_workers();
    queue_.sleep_on(id.slot, [&] { return pending_.contains(id); });
    queue_.workers().take_run_permit_back();
  }

  bool arrange_announcement(RequestId id) override {
    if (!has_announcer_ && !start_announcer()) return false;
    queue_.watch(id.slot);
    call_workers();
    return true;
  }

  // A process cannot call into the host, so a thread of the host listens for it.
  bool start_announcer() {
    const os::Lock lock(announcer_mutex_);
    if (has_announcer_) return true;
    auto thread = or_out_of_memory([&] {
      return os::start_thread("pageio-collect",
                              [this, seen = queue_.watched_ends().load()] { announce_from(seen); });
    });
    if (!thread) return false;
    announcer_ = *std::move(thread);
    return has_announcer_ = true;
  }

  void announce_from(std::uint32_t seen) {
    for (;;) {
      while (queue_.watched_ends() == seen)
        os::futex_wait(queue_.watched_ends(), seen, os::Scope::shared_memory);
      seen = queue_.watched_ends();
      if (!has_announcer_) return;
      context_.announce();
    }
  }

  const bool always_offload_;
  os::Mutex announcer_mutex_{os::LockRank::inside_method};
  os::Thread announcer_;
  os::Atomic<bool> has_announcer_{false};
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
