#include "support/allocations.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace pageio::test {
namespace {

thread_local std::uint64_t allocation_count = 0;
std::atomic<bool> failure_armed{false};
std::atomic<bool> failure_lasts{false};
std::atomic<std::int64_t> allocations_until_failure{1};

void* allocate(std::size_t bytes, std::size_t alignment) {
  ++allocation_count;
  if (failure_armed) {
    const std::int64_t left = --allocations_until_failure;
    if (left == 0 || (left < 0 && failure_lasts)) throw std::bad_alloc();
  }
  void* memory = nullptr;
  if (::posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

std::uint64_t allocations_of_this_thread() { return allocation_count; }

AllocationFailure::AllocationFailure(std::int64_t nth, bool lasting) {
  allocations_until_failure = nth;
  failure_lasts = lasting;
  failure_armed = true;
}

AllocationFailure::~AllocationFailure() { failure_armed = false; }

bool AllocationFailure::has_struck() { return allocations_until_failure <= 0; }

}  // namespace pageio::test

void* operator new(std::size_t bytes) {
  return pageio::test::allocate(bytes, alignof(std::max_align_t));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return pageio::test::allocate(bytes, static_cast<std::size_t>(alignment));
}
// A sanitizer's own would not go through those.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
