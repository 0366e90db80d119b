// What one thread does with a pool while the clock runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "aiobench/config/config.hpp"
#include "aiobench/workloads/common/access_pattern.hpp"

namespace aiobench {

// Aligned, so that no two threads write to one cache line.
class alignas(64) Client {
 public:
  // The configuration must outlive it.
  explicit Client(const Config& config) : config_(config) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  // Both are called on the client's thread, the first before the clock starts. `run` may end early
  // by throwing pageio::BadResultAccess, whose error is then added to the others.
  virtual void warm_up() {}
  virtual void run() = 0;

  std::uint64_t digest = 0;
  std::vector<pageio::Error> errors;

 protected:
  // Adds the page to the digest, and spends --work on it.
  void visit(std::span<const std::byte> page);

  const Config& config_;
};

// Takes its blocks from a stream. For Cache::warm, it first reads them all once.
class ScanClient : public Client {
 public:
  // The configuration and the visits must outlive it.
  ScanClient(const pageio::File& file, const Config& config, const Visits& visits);

  void warm_up() override;
  void run() override;

 protected:
  // Changes the page, and visits it.
  void change(pageio::Pin pin);

 private:
  // By default it reads the page.
  virtual void consume(pageio::Pin pin);

  pageio::ReadStream warming_;
  pageio::ReadStream stream_;
};

}  // namespace aiobench
