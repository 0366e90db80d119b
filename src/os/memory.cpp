#include "os/memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <new>

#include "base/errors.hpp"
#include "os/limits.hpp"

namespace pageio::os {
namespace {

constexpr int madvise_collapse = 25;  // Linux 6.1's MADV_COLLAPSE, which glibc 2.36 lacks.

std::size_t system_page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

// Reserves more address space than needed, maps at the aligned place in it, and returns the rest.
// Empty, with errno set, on failure.
std::span<std::byte> map_aligned(std::size_t bytes, int flags, int descriptor) {
  const std::size_t page = system_page_bytes();
  const std::size_t length = (bytes + page - 1) / page * page;
  const std::size_t reserved = length + huge_page_bytes;
  void* area = ::mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return {};
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(area) % huge_page_bytes;
  std::byte* start = static_cast<std::byte*>(area) + lead;
  if (::mmap(start, length, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, 0) ==
      MAP_FAILED) {
    const int number = errno;
    ::munmap(area, reserved);
    errno = number;
    return {};
  }
  if (lead > 0) ::munmap(area, lead);
  ::munmap(start + length, huge_page_bytes - lead);
  return {start, bytes};
}

int advise(std::span<std::byte> memory, int advice) {
  const int result =
      retry_interrupted([&] { return ::madvise(memory.data(), memory.size(), advice); });
  return result == 0 ? 0 : errno;
}

}  // namespace

Mapping Mapping::zeros(std::size_t bytes) {
  Mapping mapping;
  mapping.bytes_ = map_aligned(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (mapping.bytes_.empty()) throw std::bad_alloc();
  return mapping;
}

Result<Mapping> Mapping::share(int descriptor) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return detail::system_error(errno, "map shared memory");
  Mapping mapping;
  mapping.bytes_ = map_aligned(static_cast<std::size_t>(status.st_size), MAP_SHARED, descriptor);
  const int number = mapping.bytes_.empty() ? errno : advise(mapping.bytes_, MADV_DONTFORK);
  if (number != 0) return detail::system_error(number, "map shared memory");
  return mapping;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

Result<SharedMemory> SharedMemory::create(const char* label, std::size_t bytes) {
  constexpr const char* operation = "create shared memory";
  if (bytes > file_size_limit()) {
    return detail::explained(detail::errno_code(EFBIG), operation, "shared memory of ", bytes,
                             " bytes counts as a file, and files are limited to ",
                             file_size_limit(), " bytes (RLIMIT_FSIZE): raise ulimit -f");
  }
  auto descriptor =
      Descriptor::adopt(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), operation);
  if (!descriptor) return descriptor.error();
  if (::ftruncate(descriptor->get(), static_cast<off_t>(bytes)) != 0 ||
      ::fcntl(descriptor->get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return detail::system_error(errno, operation);
  }
  auto mapping = Mapping::share(descriptor->get());
  if (!mapping) return mapping.error();
  return SharedMemory{.descriptor = *std::move(descriptor), .mapping = *std::move(mapping)};
}

int populate(std::span<std::byte> memory) noexcept { return advise(memory, MADV_POPULATE_WRITE); }

int make_huge_page(std::span<std::byte> memory) noexcept {
  // The kernel refuses to collapse a range that has no page at all.
  const int number = populate(memory.first(system_page_bytes()));
  return number != 0 ? number : advise(memory, madvise_collapse);
}

void give_back(std::span<std::byte> memory) noexcept { advise(memory, MADV_REMOVE); }

void prefer_huge_pages(std::span<std::byte> memory) noexcept { advise(memory, MADV_HUGEPAGE); }

}  // namespace pageio::os
