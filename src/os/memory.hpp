// Mapped memory: private arrays, and a memfd to share with workers.
#pragma once

#include <pageio/result.hpp>

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "os/descriptor.hpp"

namespace pageio::os {

std::size_t system_page_bytes() noexcept;

// 2 MiB on x86-64. On ARM64 it is 2, 32 or 512 MiB, as the kernel's pages have 4, 16 or 64 KiB.
std::size_t huge_page_bytes() noexcept;

// The errno with which a private mapping of `bytes` would fail just now, or 0.
int try_mapping(std::size_t bytes) noexcept;

// For a mapping that failed. It names the limits that may be the cause.
Error mapping_error(int number, const char* operation);

// Owns a readable, writable mapping that is aligned for huge pages, if it can hold one.
class Mapping {
 public:
  // Zeros that cost nothing until they are touched. Throws std::bad_alloc, as `new` would.
  static Mapping zeros(std::size_t bytes);

  // The whole of a memfd. Forked children do not get it, and core dumps leave it out: the kernel
  // would give memory to every untouched page in order to dump it.
  static Result<Mapping> share(int descriptor);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// A nameless memfd of a fixed size, and its mapping.
struct SharedMemory {
  static Result<SharedMemory> create(const char* label, std::size_t bytes);

  // Frees the memory, even if it is locked. Its addresses can still be read, and give zeros.
  void free_pages() const noexcept;

  // Frees a part, in every process that maps it. That part then holds zeros, and can be used again.
  void punch_hole(std::size_t offset, std::size_t bytes) const noexcept;

  Descriptor descriptor;
  Mapping mapping;
};

// madvise, tried again if it is interrupted. Returns an errno, or 0.
int advise(std::span<std::byte> memory, int advice) noexcept;

// These two leave the contents alone, so the memory may be in use. They return an errno, or 0.
int populate(std::span<std::byte> memory) noexcept;
// `memory` is one aligned huge page's worth. It works even where shmem_enabled is "never".
int make_huge_page(std::span<std::byte> memory) noexcept;

void include_in_core_dumps(std::span<std::byte> memory) noexcept;

// Asks for huge pages as private `memory` is touched.
void prefer_huge_pages(std::span<std::byte> memory) noexcept;
// The same, and at once for what has been touched already.
void move_to_huge_pages(std::span<std::byte> memory) noexcept;

// An array whose elements start as all-zero bytes, and take memory only when touched.
template <class T>
  requires std::is_trivially_destructible_v<T>
class ZeroedArray {
 public:
  explicit ZeroedArray(std::size_t size)
      : mapping_(Mapping::zeros(size * sizeof(T))),
        items_(reinterpret_cast<T*>(mapping_.bytes().data()), size) {}

  [[nodiscard]] std::span<T> items() const noexcept { return items_; }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }
  T& operator[](std::size_t index) const noexcept { return items_[index]; }

  // For an array that is read at random.
  void prefer_huge_pages() const noexcept { os::prefer_huge_pages(mapping_.bytes()); }
  void move_to_huge_pages() const noexcept { os::move_to_huge_pages(mapping_.bytes()); }

 private:
  Mapping mapping_;
  std::span<T> items_;
};

}  // namespace pageio::os
