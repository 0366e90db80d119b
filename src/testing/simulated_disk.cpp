// The order in which a simulated disk completes requests, and its power.
#include <pageio/io_method.hpp>
#include <pageio/simulated_disk.hpp>

#include <algorithm>
#include <cerrno>
#include <map>
#include <utility>
#include <vector>

#include "os/lock.hpp"
#include "testing/fault_plan.hpp"
#include "testing/simulated_request.hpp"

namespace pageio {
namespace {

using detail::SimulatedRequest;

template <class Work>
Result<void> on_real_files(Work work) try {
  work();
  return {};
} catch (const BadResultAccess& failure) {
  return failure.error();
} catch (const std::system_error& failure) {
  return Error(failure.code(), {.operation = "simulate a disk"});
}

}  // namespace

// What all pools of a disk share.
class SimulatedDisk::Device {
 public:
  explicit Device(DiskOptions options)
      : atomic_write_bytes(options.atomic_write_bytes),
        observer(std::move(options.observer)),
        prng(options.seed),
        volume(std::max(options.sector_bytes, 1U)) {}

  void cut_power() REQUIRES(mutex);

  const std::uint32_t atomic_write_bytes;
  os::Mutex mutex{os::LockRank::inside_method};
  std::function<void(const DiskOperation&)> observer GUARDED_BY(mutex);
  detail::Prng prng GUARDED_BY(mutex);
  detail::FaultPlan faults GUARDED_BY(mutex);
  detail::SimulatedVolume volume GUARDED_BY(mutex);
  std::vector<Port*> powered_ports GUARDED_BY(mutex);
  bool has_power GUARDED_BY(mutex) = true;
};

// One pool's method.
class SimulatedDisk::Port final : public IoMethod {
 public:
  Port(std::shared_ptr<Device> device, const MethodContext& context)
      : device_(std::move(device)), memory_(context.memory), announce_(context.announce) {
    const os::Lock lock(device_->mutex);
    has_power_ = device_->has_power;
    if (has_power_) device_->powered_ports.push_back(this);
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() override {
    const os::Lock lock(device_->mutex);
    std::erase(device_->powered_ports, this);
  }

  Result<void> attach(const IoFile& file, const std::filesystem::path& path) override {
    const os::Lock lock(device_->mutex);
    return on_real_files([&] {
      device_->mutex.assert_held();
      files_[file.id] = {path, device_->volume.open(file, path)};
    });
  }

  void detach(const IoFile& file) override {
    const os::Lock lock(device_->mutex);
    files_.erase(file.id);
    device_->volume.forget_durable_files();
  }

  void submit(std::span<const IoRequest> requests) override {
    const os::Lock lock(device_->mutex);
    for (const IoRequest& request : requests) {
      const auto& [path, file] = files_.at(request.file.id);
      SimulatedRequest& added =
          pending_.emplace_back(SimulatedRequest{request, memory_, path, file});
      if (request.operation == IoOperation::write) file->set_atomic_bytes(atomic_bytes_of(request));
      added.start(device_->volume);
      if (!has_power_) continue;
      const bool grows = request.operation == IoOperation::resize && request.offset > file->size();
      added.fault = device_->faults.choose(request.operation, grows, device_->prng);
      if (device_->observer) {
        device_->observer({request.operation, path, request.offset, request.bytes, added.fault});
      }
      if (added.fault == DiskFault::power_cut) device_->cut_power();
    }
  }

  std::size_t poll(std::span<IoCompletion> out) override {
    const os::Lock lock(device_->mutex);
    std::size_t count = 0;
    for (; count < out.size() && !watched_.empty(); watched_.pop_back()) {
      if (const auto due = find(watched_.back()); due != pending_.end())
        out[count++] = complete(due);
    }
    return count + complete_some(out.subspan(count));
  }

  // A thread would make runs differ, so the request ends here and now.
  bool watch(RequestId id) override {
    if (!announce_) return false;
    {
      const os::Lock lock(device_->mutex);
      watched_.push_back(id);
    }
    announce_();
    return true;
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    const os::Lock lock(device_->mutex);
    const auto wanted = find(id);
    if (wanted == pending_.end()) return 0;
    if (const std::size_t count = complete_some(out)) return count;
    out[0] = complete(wanted);
    return 1;
  }

  [[nodiscard]] MethodTraits traits() const override { return {.completes_without_wait = true}; }
  [[nodiscard]] bool can_write_atomically(const IoFile& /*file*/,
                                          std::uint32_t page_bytes) const override {
    return page_bytes <= device_->atomic_write_bytes;
  }
  [[nodiscard]] bool allows_releasing_memory() const override { return true; }

  void lose_power() {
    device_->mutex.assert_held();
    has_power_ = false;
    for (const SimulatedRequest& pending : pending_) {
      // If the real file fails, the write is lost, which a power cut allows.
      (void)on_real_files([&] {
        device_->mutex.assert_held();
        pending.break_off(device_->prng);
      });
    }
  }

 private:
  struct Attached {
    std::filesystem::path path;
    std::shared_ptr<detail::SimulatedFile> file;
  };

  // A device refuses a longer one. Here it is torn, which shows the fault as well.
  [[nodiscard]] std::uint64_t atomic_bytes_of(const IoRequest& write) const {
    const bool is_atomic =
        write.file.writes_atomically && write.bytes <= device_->atomic_write_bytes;
    return is_atomic ? write.bytes : 0;
  }

  std::vector<SimulatedRequest>::iterator find(RequestId id) REQUIRES(device_->mutex) {
    return std::ranges::find(pending_, id, [](const auto& pending) { return pending.request.id; });
  }

  std::size_t complete_some(std::span<IoCompletion> out) REQUIRES(device_->mutex) {
    std::size_t count = 0;
    while (count < out.size() && !pending_.empty() && device_->prng.coin()) {
      const auto index = static_cast<std::ptrdiff_t>(device_->prng.below(pending_.size()));
      const auto chosen = pending_.begin() + index;
      if (chosen->fault != DiskFault::delay) out[count++] = complete(chosen);
    }
    return count;
  }

  IoCompletion complete(std::vector<SimulatedRequest>::iterator pending) REQUIRES(device_->mutex) {
    IoCompletion completion{.id = pending->request.id, .error = EIO};
    if (has_power_) {
      const Result<void> real = on_real_files([&] {
        device_->mutex.assert_held();
        completion = pending->finish(device_->volume, device_->prng);
      });
      if (!real) completion.error = real.error().code().value();
    }
    pending_.erase(pending);
    return completion;
  }

  const std::shared_ptr<Device> device_;
  const std::span<std::byte> memory_;
  const std::function<void()> announce_;
  std::vector<RequestId> watched_ GUARDED_BY(device_->mutex);
  bool has_power_ GUARDED_BY(device_->mutex) = false;
  std::map<std::uint64_t, Attached> files_ GUARDED_BY(device_->mutex);
  std::vector<SimulatedRequest> pending_ GUARDED_BY(device_->mutex);
};

void SimulatedDisk::Device::cut_power() {
  has_power = false;
  for (Port* port : std::exchange(powered_ports, {})) port->lose_power();
}

SimulatedDisk::SimulatedDisk(DiskOptions options)
    : device_(std::make_shared<Device>(std::move(options))) {}

MethodFactory SimulatedDisk::method_factory() const {
  return [device = device_](const MethodContext& context) -> Result<std::unique_ptr<IoMethod>> {
    return std::make_unique<Port>(device, context);
  };
}

void SimulatedDisk::inject(DiskFault fault, std::uint64_t nth) const {
  const os::Lock lock(device_->mutex);
  device_->faults.add(fault, nth);
}

void SimulatedDisk::set_fault_rate(DiskFault fault, double probability) const {
  const os::Lock lock(device_->mutex);
  device_->faults.set_rate(fault, probability);
}

std::uint64_t SimulatedDisk::fault_count() const {
  const os::Lock lock(device_->mutex);
  return device_->faults.count();
}

void SimulatedDisk::cut_power() const {
  const os::Lock lock(device_->mutex);
  device_->cut_power();
}

Result<void> SimulatedDisk::restore_power() const {
  const os::Lock lock(device_->mutex);
  device_->cut_power();
  device_->has_power = true;
  return on_real_files([&] {
    device_->mutex.assert_held();
    device_->volume.lose_power(device_->prng);
  });
}

}  // namespace pageio
