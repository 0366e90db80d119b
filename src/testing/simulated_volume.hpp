// The files of a simulated disk, and which of their names are durable.
#pragma once

#include <pageio/io_method.hpp>

#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>

#include "os/file.hpp"
#include "testing/simulated_file.hpp"

namespace pageio::detail {

// Not thread-safe. A failure of a real file throws.
class SimulatedVolume {
 public:
  explicit SimulatedVolume(std::uint32_t sector_bytes) : sector_bytes_(sector_bytes) {}

  // Null for a directory. The volume remembers a file while it is held or not durable, and while it
  // is empty, or it would be taken for a new one.
  std::shared_ptr<SimulatedFile> open(const IoFile& file, const std::filesystem::path& path);
  void forget_durable_files();

  // Makes durable the names of the files that were opened before `moment`.
  [[nodiscard]] SimulatedFile::Moment now() const { return files_seen_; }
  void sync_directory(const std::filesystem::path& directory, SimulatedFile::Moment moment);
  void lose_power(Prng& prng);

 private:
  struct Entry {
    os::FileIdentity identity;
    std::shared_ptr<SimulatedFile> file;
    std::filesystem::path new_name;  // Until it is durable.
    SimulatedFile::Moment seen;
  };

  static bool is_settled(const Entry& entry);

  std::uint32_t sector_bytes_;
  SimulatedFile::Moment files_seen_ = 0;
  std::list<Entry> entries_;  // In the order of their opening, which a replay repeats.
};

}  // namespace pageio::detail
