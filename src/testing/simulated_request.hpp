// What one request does to a simulated disk, with or without a fault.
#pragma once

#include <pageio/io_method.hpp>
#include <pageio/simulated_disk.hpp>

#include <memory>
#include <optional>
#include <span>

#include "testing/simulated_volume.hpp"

namespace pageio::detail {

// It takes effect as late as it may, at its completion. A failure of a real file throws.
struct SimulatedRequest {
  // A read spoils its memory at once, so that whoever uses that too early is caught.
  void start(const SimulatedVolume& volume);

  IoCompletion finish(SimulatedVolume& volume, Prng& prng) const;

  // A request that is under way when the power goes may take effect, a write in part.
  void break_off(Prng& prng) const;

  IoRequest request;
  std::span<std::byte> memory;
  std::filesystem::path path;
  std::shared_ptr<SimulatedFile> file;  // Null for a directory.
  std::optional<DiskFault> fault{};
  SimulatedFile::Moment submitted = 0;  // A sync covers only the changes that had ended by then.

 private:
  [[nodiscard]] SimulatedFile::Bytes gather() const;
  [[nodiscard]] std::uint64_t bytes_to_move(Prng& prng) const;
  void spoil(SimulatedFile::Bytes& bytes, Prng& prng) const;
  std::uint64_t read(Prng& prng) const;
  std::uint64_t write(Prng& prng) const;
};

}  // namespace pageio::detail
