#include "os/page_cache.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

#include "os/memory.hpp"

namespace pageio::os {
namespace {

// It needs Linux 6.5, and later ones answer only for a file that we own or may write.
std::optional<bool> ask_cachestat(int descriptor, std::uint64_t offset) {
  constexpr long cachestat_call = 451;  // On every architecture that we support.
  const std::array<std::uint64_t, 2> range{offset, 1};
  std::array<std::uint64_t, 5> pages{};  // The first is the number that are cached.
  if (::syscall(cachestat_call, descriptor, range.data(), pages.data(), 0) != 0)
    return std::nullopt;
  return pages[0] > 0;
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

std::int64_t read_cached_at(int descriptor, std::span<const iovec> into,
                            std::uint64_t offset) noexcept {
  const std::int64_t bytes = ::preadv2(descriptor, into.data(), static_cast<int>(into.size()),
                                       static_cast<off_t>(offset), RWF_NOWAIT);
  return bytes < 0 ? -errno : bytes;
}

// A read would start the kernel's read-ahead, which then goes on by itself.
bool is_cached(int descriptor, std::uint64_t offset) noexcept {
  if (const std::optional<bool> answer = ask_cachestat(descriptor, offset)) return *answer;
  char byte = 0;
  const iovec into{&byte, 1};
  const std::int64_t result = read_cached_at(descriptor, std::span(&into, 1), offset);
  if (result != -EOPNOTSUPP) return result >= 0;
  // Of a file that we neither own nor may write, mincore says that every page is resident. A page
  // that cannot exist tells that answer from a true one.
  constexpr std::uint64_t past_any_end = std::uint64_t{1} << 62;
  return is_resident(descriptor, offset) && !is_resident(descriptor, past_any_end);
}

bool may_be_cached(int descriptor, std::uint64_t offset) noexcept {
  return ask_cachestat(descriptor, offset).value_or(true);
}

void advise_will_need(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept {
  ::posix_fadvise(descriptor, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  POSIX_FADV_WILLNEED);
}

}  // namespace pageio::os
