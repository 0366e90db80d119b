#pragma once

#include <pageio/result.hpp>

#include <cerrno>
#include <string>
#include <utility>

#include "os/fork.hpp"

namespace pageio::os {

// Owns a file descriptor, which forked children do not keep.
class Descriptor {
 public:
  // Takes over what a system call just returned, or reports its errno as a failure to `operation`.
  // A descriptor below 3 is moved: in a host that closed those, a stray printf would write to it.
  static Result<Descriptor> adopt(int returned, const char* operation,
                                  const std::string& path = {});

  // For one that stays the caller's: it is never closed, not even in a child.
  static Descriptor borrow(int number) {
    Descriptor descriptor;
    descriptor.number_ = number;
    descriptor.is_borrowed_ = true;
    return descriptor;
  }

  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept { swap(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    Descriptor(std::move(other)).swap(*this);
    return *this;
  }
  ~Descriptor();

  // For a file that the host may have open too. kept_descriptors.hpp says what its end then does.
  void spare_posix_locks() noexcept { spares_locks_ = true; }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] bool is_borrowed() const noexcept { return is_borrowed_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  void swap(Descriptor& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(owner_, other.owner_);
    std::swap(is_borrowed_, other.is_borrowed_);
    std::swap(spares_locks_, other.spares_locks_);
  }

  int number_ = -1;
  ProcessMark owner_;
  bool is_borrowed_ = false;
  bool spares_locks_ = false;
};

// Repeats a system call that a signal interrupted.
template <class Call>
auto retry_interrupted(Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace pageio::os
