// The lock that keeps a writer apart from the file's other users.
//
// It is flock, which belongs to the open file description, and so lasts until the last worker and
// ring have let go of that. But a description that the host has lent may be shared with other
// processes, who would all get the lock, and may have a flock of the host's, which ours would
// convert and later drop. So the file is opened again through /proc, and that description is
// locked.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <filesystem>

#include "os/descriptor.hpp"

namespace pageio::os {

enum class FileLock : std::uint8_t {
  none,  // A reader goes on without one where none can be had.
  flock,
  // The host's own exclusive flock keeps all others out, except pools that share its description.
  // An OFD lock on the last byte that a file can have stands between those. Every pool looks for
  // that lock, since the host may let go of its own.
  last_byte,
  both,  // On the host's description, where a flock alone would pass for the host's.
};

// It may replace a borrowed descriptor by one of our own. A killed host's lock can take a moment to
// go, so it tries for a second.
Result<FileLock> lock_file(Descriptor& descriptor, const std::filesystem::path& path,
                           bool for_writing);
void unlock_file(int descriptor, FileLock lock) noexcept;

// OFD locks, which also belong to the description. The first returns an errno, or 0; EWOULDBLOCK if
// another has the byte, `patiently` for a second. A count of 0 means all that follow.
int lock_byte(int descriptor, std::int64_t byte, bool exclusive, bool patiently) noexcept;
void unlock_bytes(int descriptor, std::int64_t first, std::int64_t count) noexcept;

}  // namespace pageio::os
