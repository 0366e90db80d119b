// The functions of memory.hpp that depend on the kernel's transparent huge pages.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "os/cancellation.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"

namespace pageio::os {
namespace {

constexpr int madvise_collapse = 25;  // Linux 6.1's MADV_COLLAPSE, which glibc 2.36 lacks.

// What a kernel without transparent huge pages is taken to have.
constexpr std::size_t usual_huge_page_bytes = std::size_t{2} << 20;

}  // namespace

std::size_t huge_page_bytes() noexcept {
  static Atomic<std::size_t> known{0};
  if (known != 0) return known;
  const NoCancellation no_cancellation;
  const int file =
      ::open("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", O_RDONLY | O_CLOEXEC);
  if (file < 0) return usual_huge_page_bytes;  // Not remembered: descriptors may be short just now.
  std::array<char, 32> digits{};
  const bool was_read = ::read(file, digits.data(), digits.size() - 1) > 0;
  ::close(file);
  return was_read ? known = std::strtoull(digits.data(), nullptr, 10) : usual_huge_page_bytes;
}

void move_to_huge_pages(std::span<std::byte> memory) noexcept {
  prefer_huge_pages(memory);
  if (memory.size() >= huge_page_bytes()) advise(memory, madvise_collapse);
}

int make_huge_page(std::span<std::byte> memory) noexcept {
  // The kernel refuses to collapse a range that has no page at all.
  const int number = populate(memory.first(system_page_bytes()));
  return number != 0 ? number : advise(memory, madvise_collapse);
}

}  // namespace pageio::os
