// A disk that fails on demand, for testing an engine's recovery. Link pageio::testing.
#pragma once

#include <pageio/io_options.hpp>
#include <pageio/result.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

namespace pageio {

// Each can strike only the operations named.
enum class DiskFault {
  // Any: EIO. Some sectors of a write land. A sync loses any of the file's unsynced writes, and the
  // next one succeeds, as on Linux.
  io_error,
  no_space,           // Writes, and resizes that grow: ENOSPC. Some sectors of a write land.
  interruption,       // Any: EINTR, EAGAIN or ECANCELED, which the pool retries.
  short_transfer,     // Reads and writes: only the first sectors are done, if there are several.
  delay,              // Any: it does not complete until somebody waits for that very request.
  flipped_bit,        // Reads, in what is returned; writes, in what is stored.
  misdirected_write,  // Writes: it reports success, and lands elsewhere in its file or nowhere.
  power_cut,          // Any: SimulatedDisk::cut_power, with this request in flight.
};

// One request, as it is submitted.
struct DiskOperation {
  IoOperation operation = IoOperation::read;
  std::filesystem::path path{};
  std::uint64_t offset = 0;  // In bytes.
  std::uint64_t bytes = 0;
  std::optional<DiskFault> fault{};

  friend bool operator==(const DiskOperation&, const DiskOperation&) = default;
};

struct DiskOptions {
  std::uint64_t seed = 1;
  std::uint32_t sector_bytes = 512;  // What is never torn. 0 means the same as 1.

  // Sees every request while the power is on. Calls do not overlap. It must not throw, nor use the
  // disk or its pools.
  std::function<void(const DiskOperation&)> observer{};

  // Pages of up to this size can be written atomically, as with RWF_ATOMIC.
  std::uint32_t atomic_write_bytes = 0;
};

// An I/O method over real files, which remembers how to undo whatever was not synced. Requests
// complete in random order. With one thread, the same seed and calls give the same run.
//
// It never really syncs, and keeps unsynced changes in memory. A file that is empty when the disk
// first sees it counts as new: a power cut may delete it until its directory has been synced.
//
// Thread-safe. Copies are the same disk, and its pools may outlive them.
class SimulatedDisk {
 public:
  explicit SimulatedDisk(DiskOptions options = {});

  // For IoOptions::method_factory. Any number of pools can share the disk.
  [[nodiscard]] MethodFactory method_factory() const;

  // Strikes once: the nth request from now, counted from 1, of those that the fault can strike.
  void inject(DiskFault fault, std::uint64_t nth = 1) const;

  // Strikes each such request with this probability, until it is set to 0.
  void set_fault_rate(DiskFault fault, double probability) const;

  // The requests that have been struck.
  [[nodiscard]] std::uint64_t fault_count() const;

  // From now on, the requests of every pool that is open or opens before `restore_power` give EIO.
  void cut_power() const;

  // Leaves the files as a power cut may: each unsynced write is kept, lost or torn by sector, and
  // the latest changes of size may be lost. Discard the old pools first, and then open new ones.
  // Cuts the power first, if it is on. Fails with the errno of a real file.
  Result<void> restore_power() const;

 private:
  class Device;
  class Port;

  std::shared_ptr<Device> device_;
};

}  // namespace pageio
