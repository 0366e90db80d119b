#include "sim/timed_disk.hpp"

#include <array>
#include <cerrno>
#include <map>
#include <utility>

#include "os/lock.hpp"
#include "os/thread.hpp"

namespace pageio::sim {
namespace {

// The disk carries a request out at some moment between its submission and its due time, and this
// keeps the completion until then.
class TimedMethod final : public IoMethod {
 public:
  TimedMethod(std::unique_ptr<IoMethod> disk, DiskTiming timing, std::function<void()> announce)
      : disk_(std::move(disk)), timing_(std::move(timing)), announce_(std::move(announce)) {}

  void shutdown() override {
    {
      const os::Lock lock(mutex_);
      is_ending_ = true;
      watched_.notify_all();
    }
    if (announcer_.joinable()) announcer_.join();
  }

  bool watch(RequestId id) override {
    if (!timing_.announces) return false;
    const os::Lock lock(mutex_);
    const auto found = by_slot_.find(id.slot);
    if (found == by_slot_.end() || std::exchange(found->second.is_watched, true)) return true;
    if (!announcer_.joinable())
      announcer_ = os::start_thread("disk", [this] { announce_in_time(); }).value();
    watched_.notify_all();
    return true;
  }

  Result<void> attach(const IoFile& file, const std::filesystem::path& path) override {
    return disk_->attach(file, path);
  }
  void detach(const IoFile& file) override { disk_->detach(file); }

  [[nodiscard]] MethodTraits traits() const override {
    MethodTraits traits = disk_->traits();
    traits.needs_threads_to_overlap_syncs = timing_.wants_threads;
    traits.has_device_queue = timing_.has_queue;
    return traits;
  }

  void submit(std::span<const IoRequest> requests) override {
    const os::Lock lock(mutex_);
    for (const IoRequest& request : requests) {
      by_slot_[request.id.slot] = {.id = request.id,
                                   .due = Clock::now() + timing_.latency(request),
                                   .fails = timing_.fails(request)};
    }
    disk_->submit(requests);
  }

  std::size_t poll(std::span<IoCompletion> out) override {
    const os::Lock lock(mutex_);
    keep(out.first(disk_->poll(out)));
    return hand_over(out);
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    const os::Lock lock(mutex_);
    for (;;) {
      const auto found = by_slot_.find(id.slot);
      if (found == by_slot_.end() || found->second.id != id) return 0;
      if (const Clock::time_point due = found->second.due; due > Clock::now()) {
        const os::Unlock unlocked(mutex_);
        os::sleep_until(due);
      } else if (found->second.completion) {
        return hand_over(out);
      } else {
        keep(out.first(disk_->wait(id, out)));
      }
    }
  }

 private:
  struct Pending {
    RequestId id;
    Clock::time_point due;
    bool fails = false;
    std::optional<IoCompletion> completion{};
    bool is_watched = false;
  };

  void announce_in_time() {
    const os::Lock lock(mutex_);
    while (!is_ending_) {
      const Pending* next = nullptr;
      for (const auto& [slot, pending] : by_slot_) {
        if (pending.is_watched && (next == nullptr || pending.due < next->due)) next = &pending;
      }
      std::array<IoCompletion, 8> room;
      if (next == nullptr) {
        watched_.wait(mutex_);
      } else if (next->due > Clock::now()) {
        watched_.wait_until(mutex_, next->due);
      } else if (!next->completion) {
        keep(std::span(room).first(disk_->wait(next->id, room)));
      } else {
        const os::Unlock unlocked(mutex_);
        announce_();
      }
    }
  }

  void keep(std::span<const IoCompletion> completions) REQUIRES(mutex_) {
    for (IoCompletion completion : completions) {
      Pending& pending = by_slot_.at(completion.id.slot);
      completion.missed_cache = timing_.has_queue;
      pending.completion =
          pending.fails ? IoCompletion{.id = pending.id, .error = EIO} : completion;
    }
  }

  std::size_t hand_over(std::span<IoCompletion> out) REQUIRES(mutex_) {
    std::size_t count = 0;
    std::erase_if(by_slot_, [&](const auto& entry) {
      const Pending& pending = entry.second;
      if (count == out.size() || !pending.completion || pending.due > Clock::now()) return false;
      out[count++] = *pending.completion;
      return true;
    });
    return count;
  }

  const std::unique_ptr<IoMethod> disk_;
  const DiskTiming timing_;
  const std::function<void()> announce_;
  os::Thread announcer_;
  os::Mutex mutex_{os::LockRank::unranked};
  os::CondVar watched_;
  bool is_ending_ GUARDED_BY(mutex_) = false;
  std::map<std::uint32_t, Pending> by_slot_ GUARDED_BY(mutex_);
};

}  // namespace

MethodFactory timed_disk(const SimulatedDisk& disk, DiskTiming timing) {
  return [make = disk.method_factory(), own = std::move(timing)](
             const MethodContext& context) -> Result<std::unique_ptr<IoMethod>> {
    return std::make_unique<TimedMethod>(make(context).value(), own, context.announce);
  };
}

}  // namespace pageio::sim
