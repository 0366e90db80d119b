#include "os/file_io.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "os/descriptor.hpp"
#include "os/limits.hpp"

namespace pageio::os {
namespace {

std::int64_t or_errno(std::int64_t result) { return result < 0 ? -errno : result; }

std::int64_t truncate(int descriptor, off_t size) {
  return or_errno(retry_interrupted([&] { return ::ftruncate(descriptor, size); }));
}

}  // namespace

std::int64_t read_at(int descriptor, std::span<const iovec> into, std::uint64_t offset) noexcept {
  if (into.size() == 1) {  // The kernel then has no list to copy.
    return or_errno(
        ::pread(descriptor, into[0].iov_base, into[0].iov_len, static_cast<off_t>(offset)));
  }
  return or_errno(::preadv2(descriptor, into.data(), static_cast<int>(into.size()),
                            static_cast<off_t>(offset), 0));
}

std::int64_t write_at(int descriptor, std::span<const iovec> from, std::uint64_t offset) noexcept {
  return write_with(0, descriptor, from, offset);
}

std::int64_t write_with(int flags, int descriptor, std::span<const iovec> from,
                        std::uint64_t offset) noexcept {
  if (offset >= file_size_limit()) return -EFBIG;  // The kernel would raise SIGXFSZ too.
  const auto count = static_cast<int>(from.size());
  const auto place = static_cast<off_t>(offset);
  return or_errno(flags == 0 ? ::pwritev(descriptor, from.data(), count, place)
                             : ::pwritev2(descriptor, from.data(), count, place, flags));
}

std::int64_t sync_file(int descriptor, bool data_only) noexcept {
  return or_errno(data_only ? ::fdatasync(descriptor) : ::fsync(descriptor));
}

std::int64_t resize_file(int descriptor, std::uint64_t bytes, bool reserve) noexcept {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return -errno;
  const auto size = static_cast<off_t>(bytes);
  if (size <= status.st_size) return truncate(descriptor, size);
  if (bytes > file_size_limit()) return -EFBIG;
  if (!reserve) return truncate(descriptor, size);

  const std::int64_t result = or_errno(retry_interrupted(
      [&] { return ::fallocate(descriptor, 0, status.st_size, size - status.st_size); }));
  if (result == -EOPNOTSUPP) return truncate(descriptor, size);
  if (result < 0) truncate(descriptor, status.st_size);  // It may have got part of the way.
  return result;
}

std::uint64_t spare_disk_bytes(int descriptor) noexcept {
  struct statvfs disk{};
  return ::fstatvfs(descriptor, &disk) == 0 ? disk.f_bavail * disk.f_frsize / 16 : 0;
}

bool reserve_past_end(int descriptor, std::uint64_t size, std::uint64_t end) noexcept {
  if (end > file_size_limit() || spare_disk_bytes(descriptor) < end - size) return false;
  const auto from = static_cast<off_t>(size);
  if (::fallocate(descriptor, FALLOC_FL_KEEP_SIZE, from, static_cast<off_t>(end) - from) == 0)
    return true;
  truncate(descriptor, from);  // It may have got part of the way.
  return false;
}

}  // namespace pageio::os
