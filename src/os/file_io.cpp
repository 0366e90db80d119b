#include "os/file_io.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/descriptor.hpp"
#include "os/limits.hpp"
#include "os/memory.hpp"

namespace pageio::os {
namespace {

std::int64_t or_errno(std::int64_t result) { return result < 0 ? -errno : result; }

std::int64_t read_with(int flags, int descriptor, std::span<const iovec> into,
                       std::uint64_t offset) {
  return or_errno(::preadv2(descriptor, into.data(), static_cast<int>(into.size()),
                            static_cast<off_t>(offset), flags));
}

std::int64_t truncate(int descriptor, off_t size) {
  return or_errno(retry_interrupted([&] { return ::ftruncate(descriptor, size); }));
}

// Nothing is read through the mapping, so it starts no I/O.
bool is_resident(int descriptor, std::uint64_t offset) {
  const std::size_t page = system_page_bytes();
  void* mapped = ::mmap(nullptr, page, PROT_NONE, MAP_SHARED, descriptor,
                        static_cast<off_t>(offset / page * page));
  if (mapped == MAP_FAILED) return false;
  unsigned char flags = 0;
  ::mincore(mapped, page, &flags);
  ::munmap(mapped, page);
  return (flags & 1) != 0;
}

}  // namespace

std::int64_t read_at(int descriptor, std::span<const iovec> into, std::uint64_t offset) noexcept {
  return read_with(0, descriptor, into, offset);
}

std::int64_t read_cached_at(int descriptor, std::span<const iovec> into,
                            std::uint64_t offset) noexcept {
  return read_with(RWF_NOWAIT, descriptor, into, offset);
}

bool is_cached(int descriptor, std::uint64_t offset) noexcept {
  char byte = 0;
  const iovec into{&byte, 1};
  const std::int64_t result = read_cached_at(descriptor, std::span(&into, 1), offset);
  if (result != -EOPNOTSUPP) return result >= 0;
  // Of a file that we neither own nor may write, mincore says that every page is resident. A page
  // that cannot exist tells that answer from a true one.
  constexpr std::uint64_t past_any_end = std::uint64_t{1} << 62;
  return is_resident(descriptor, offset) && !is_resident(descriptor, past_any_end);
}

std::int64_t write_at(int descriptor, std::span<const iovec> from, std::uint64_t offset) noexcept {
  if (offset >= file_size_limit()) return -EFBIG;  // The kernel would raise SIGXFSZ too.
  return or_errno(::pwritev(descriptor, from.data(), static_cast<int>(from.size()),
                            static_cast<off_t>(offset)));
}

std::int64_t sync_file(int descriptor) noexcept { return or_errno(::fsync(descriptor)); }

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

void advise_will_need(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept {
  ::posix_fadvise(descriptor, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  POSIX_FADV_WILLNEED);
}

}  // namespace pageio::os
