// A method that stands on a real one, and lets a test watch, delay and spoil its requests.
#pragma once

#include <pageio/io_method.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "os/lock.hpp"

namespace pageio::test {

// It must outlive its pool. Set the hooks while no other thread uses the pool.
class Tap {
 public:
  // `options`, with this tap on their method.
  IoOptions on(IoOptions options);

  // Without their segments.
  std::vector<IoRequest> requests(IoOperation operation = IoOperation::read) const;

  // Requests whose completions have not been handed over.
  std::size_t in_flight() const;
  std::size_t most_in_flight() const;

  std::function<void(const IoFile&, const std::filesystem::path&)> on_attach =
      [](const IoFile&, const std::filesystem::path&) {};
  std::function<void(const IoRequest&)> on_submit = [](const IoRequest&) {};
  std::function<void(const IoRequest&)> before_wait = [](const IoRequest&) {};
  // May change the completion, and the memory.
  std::function<void(const IoRequest&, IoCompletion&)> on_completion = [](const IoRequest&,
                                                                          IoCompletion&) {};
  std::optional<Error> attach_error;
  bool sees_copies = false;  // The requests for a double-write file in its usual place.
  bool reaches_device = false;
  bool pins_memory = false;
  bool keeps_pages_elsewhere = false;
  bool keeps_requests = true;
  bool announces = false;  // If so, the hooks also run on the method's own threads.
  std::span<std::byte> memory;

 private:
  class Method;

  mutable os::Mutex mutex_{os::LockRank::unranked};
  std::vector<IoRequest> requests_;
  std::size_t in_flight_ = 0;
  std::size_t most_in_flight_ = 0;
};

}  // namespace pageio::test
