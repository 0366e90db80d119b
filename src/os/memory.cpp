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

// Reserves more address space than needed, maps at the aligned place in it, and returns the rest.
// Empty, with errno set, on failure.
std::span<std::byte> map_aligned(std::size_t bytes, int flags, int descriptor) {
  const std::size_t page = system_page_bytes();
  const std::size_t length = (bytes + page - 1) / page * page;
  const std::size_t huge_page = huge_page_bytes();
  if (length < huge_page) {
    void* small = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    return small != MAP_FAILED ? std::span(static_cast<std::byte*>(small), bytes)
                               : std::span<std::byte>();
  }
  const std::size_t reserved = length + huge_page;
  void* area = ::mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return {};
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(area) % huge_page;
  std::byte* start = static_cast<std::byte*>(area) + lead;
  if (::mmap(start, length, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, 0) ==
      MAP_FAILED) {
    const int number = errno;
    ::munmap(area, reserved);
    errno = number;
    return {};
  }
  if (lead > 0) ::munmap(area, lead);
  ::munmap(start + length, huge_page - lead);
  return {start, bytes};
}

}  // namespace

std::size_t system_page_bytes() noexcept {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

int try_mapping(std::size_t bytes) noexcept {
  void* area = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return errno;
  ::munmap(area, bytes);
  return 0;
}

Error mapping_error(int number, const char* operation) {
  if (number != ENOMEM && number != EAGAIN) return detail::system_error(number, operation);
  // mmap gives EAGAIN only in a process that has called mlockall.
  return detail::explained(
      detail::errno_code(number), operation, "cannot ", operation, ": not enough memory",
      number == EAGAIN ? " may be locked: raise ulimit -l (RLIMIT_MEMLOCK)"
                       : " can be mapped: check ulimit -v (RLIMIT_AS) and ulimit -d (RLIMIT_DATA)");
}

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
  if (number != 0) return mapping_error(number, "map shared memory");
  advise(mapping.bytes_, MADV_DONTDUMP);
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

// MADV_REMOVE would refuse locked memory. And if the memfd stayed mapped, a read or a later
// mlockall would fill it again. Private memory that cannot be written shows the kernel's one page
// of zeros. If mlockall forbids that mapping, the old one stays, which is readable too.
void SharedMemory::free_pages() const noexcept {
  const std::span<std::byte> bytes = mapping.bytes();
  ::munlock(bytes.data(), bytes.size());  // Else it would still count against RLIMIT_MEMLOCK.
  if (::mmap(bytes.data(), bytes.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED) {
    ::munlock(bytes.data(), bytes.size());
  }
  punch_hole(0, bytes.size());
}

void SharedMemory::punch_hole(std::size_t offset, std::size_t bytes) const noexcept {
  retry_interrupted([&] {
    return ::fallocate(descriptor.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                       static_cast<off_t>(offset), static_cast<off_t>(bytes));
  });
}

int advise(std::span<std::byte> memory, int advice) noexcept {
  const int result =
      retry_interrupted([&] { return ::madvise(memory.data(), memory.size(), advice); });
  return result == 0 ? 0 : errno;
}

int populate(std::span<std::byte> memory) noexcept { return advise(memory, MADV_POPULATE_WRITE); }

void include_in_core_dumps(std::span<std::byte> memory) noexcept { advise(memory, MADV_DODUMP); }

void prefer_huge_pages(std::span<std::byte> memory) noexcept {
  if (memory.size() >= huge_page_bytes()) advise(memory, MADV_HUGEPAGE);
}

}  // namespace pageio::os
