// What one thread does while the clock runs.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

// The sum of the first 8 bytes of each 512.
std::uint64_t digest_of(std::span<const std::byte> page);

// Gives a new page its bytes, at about the cost of copying them.
void fill_page(std::span<std::byte> page, pageio::BlockNumber block);

void spin_for(std::chrono::nanoseconds work);

class Client {
 public:
  // All three must outlive it.
  Client(const pageio::File& file, const Config& config, const Visits& visits);

  void warm_up();
  void run();

  [[nodiscard]] std::uint64_t digest() const { return digest_; }
  [[nodiscard]] const std::vector<pageio::Error>& errors() const { return errors_; }

 private:
  void scan();
  void load();
  void visit(std::span<const std::byte> page);
  void change(pageio::WriteGuard page);

  const pageio::File& file_;
  const Config& config_;
  const Visits& visits_;
  pageio::ReadStream warming_;
  pageio::ReadStream stream_;
  alignas(64) std::uint64_t digest_ = 0;
  std::vector<pageio::Error> errors_;
};

}  // namespace aiobench
