// How much of the staging memory the writes of each file and each device have.
//
// A slow file or device would otherwise end up with all of it, and everybody would write at that
// pace. So a file may have six eighths, and a device seven. Replacement passes over the dirty pages
// of those that have their share, unless the frame is for the same file.
#pragma once

#include <array>
#include <cstdint>

#include "os/primitives.hpp"

namespace pageio::detail {

// Thread-safe. Races, and files or devices that share an entry, only blur it.
class WriteShares {
 public:
  // What a page counts for, and a request at least. An amount of 1 is the room for one page.
  struct Weights {
    std::uint32_t page;
    std::uint32_t request;
  };

  explicit WriteShares(std::uint32_t places) : eighth_(places / 8) {}

  [[nodiscard]] bool any_in_use() const { return total_ > 0; }

  [[nodiscard]] bool has_room(std::uint64_t file_id, std::uint64_t device,
                              std::uint32_t pages) const {
    return of_file(file_id) + pages <= 6 * eighth_ && of_device(device) + pages <= 7 * eighth_ &&
           total_ + pages <= 8 * eighth_;
  }

  // A file that is being written begins its next batch only when a whole one fits. Otherwise each
  // write that ended would make room for one page, and requests would stay that small.
  [[nodiscard]] bool has_room_for_a_batch(std::uint64_t file_id, std::uint64_t device) const {
    return has_room(file_id, device, of_file(file_id) > 0 ? eighth_ : 1);
  }

  // The amount may be negative.
  void add(std::uint64_t file_id, std::uint64_t device, std::int64_t pages) {
    for (Amount* amount : {&of_file(file_id), &of_device(device), &total_})
      amount->fetch_add(static_cast<std::uint32_t>(pages));
  }

 private:
  using Amount = os::Atomic<std::uint32_t>;

  Amount& of_file(std::uint64_t id) const { return files_[id % files_.size()]; }
  Amount& of_device(std::uint64_t device) const { return devices_[device % devices_.size()]; }

  const std::uint32_t eighth_;
  Amount total_{0};
  mutable std::array<Amount, 61> devices_{};  // A prime, since disks' numbers are 16 apart.
  mutable std::array<Amount, 256> files_{};
};

}  // namespace pageio::detail
