#include "aiobench/os/page_cache.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "aiobench/base/errors.hpp"

namespace aiobench {

PageCache::PageCache(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_with_errno(path_, "open");
}

PageCache::~PageCache() { ::close(descriptor_); }

void PageCache::evict() const {
  ::fdatasync(descriptor_);  // Dirty pages would stay.
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
}

// Pages that the kernel is still reading ahead survive an eviction. So a file counts as stuck only
// when another eviction changes nothing.
void PageCache::make_cold() const {
  for (std::optional<double> before;;) {
    evict();
    const double share = resident_share().value_or(1);
    if (share <= residency_tolerance) return;
    if (std::exchange(before, share) == share) break;
  }
  fail("{}: it stays in the page cache (is it on tmpfs?), so no run can be cold", path_.string());
}

void PageCache::load() const {
  std::vector<char> buffer(std::size_t{1} << 20);
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL);
  for (off_t offset = 0;;) {
    const ssize_t bytes = ::pread(descriptor_, buffer.data(), buffer.size(), offset);
    if (bytes < 0 && errno != EINTR) fail_with_errno(path_, "read");
    if (bytes == 0) return;
    offset += std::max<ssize_t>(bytes, 0);
  }
}

double PageCache::unwritten_share() const {
  const off_t size = ::lseek(descriptor_, 0, SEEK_END);
  off_t unwritten = 0;
  for (off_t hole = ::lseek(descriptor_, 0, SEEK_HOLE); hole >= 0 && hole < size;) {
    const off_t data = ::lseek(descriptor_, hole, SEEK_DATA);
    unwritten += (data < 0 ? size : data) - hole;
    hole = data < 0 ? size : ::lseek(descriptor_, data, SEEK_HOLE);
  }
  return unwritten == 0 ? 0 : static_cast<double>(unwritten) / static_cast<double>(size);
}

std::optional<double> PageCache::resident_share() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || status.st_size == 0) return std::nullopt;
  if (status.st_uid != ::geteuid() && ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) {
    return std::nullopt;
  }

  const auto page_bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t pages =
      (static_cast<std::size_t>(status.st_size) + page_bytes - 1) / page_bytes;
  std::vector<unsigned char> flags(std::size_t{1} << 16);
  std::int64_t resident = 0;
  for (std::size_t first = 0; first < pages; first += flags.size()) {
    flags.resize(std::min(flags.size(), pages - first));
    const std::size_t bytes = flags.size() * page_bytes;
    void* part = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor_,
                        static_cast<off_t>(first * page_bytes));
    if (part == MAP_FAILED) return std::nullopt;
    const bool known = ::mincore(part, bytes, flags.data()) == 0;
    ::munmap(part, bytes);
    if (!known) return std::nullopt;
    resident += std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1) != 0; });
  }
  return static_cast<double>(resident) / static_cast<double>(pages);
}

}  // namespace aiobench
