// Turns IoOptions into a running method.
#pragma once

#include <pageio/io_method.hpp>

#include <memory>
#include <optional>
#include <string>

namespace pageio::detail {

struct StartedMethod {
  std::unique_ptr<IoMethod> method;
  Method kind = Method::custom;
  bool worker_threads = false;
  std::string reason{};  // Why `automatic` passed over the methods that it prefers.
};

Result<void> validate(const IoOptions& options);
Result<void> validate_worker_count(std::optional<std::uint32_t> count, const char* operation);

// `options` must be valid.
Result<StartedMethod> start_method(const IoOptions& options, const MethodContext& context);

}  // namespace pageio::detail
