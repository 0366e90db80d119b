// Turns IoOptions into a running method.
#pragma once

#include <pageio/io_method.hpp>

#include <memory>
#include <optional>

namespace pageio::detail {

struct StartedMethod {
  std::unique_ptr<IoMethod> method;
  EffectiveSettings settings;
};

Result<void> validate(const IoOptions& options);
Result<void> validate_worker_count(std::optional<std::uint32_t> count, const char* operation);

// `options` must be valid.
Result<StartedMethod> start_method(const IoOptions& options, const MethodContext& context);

}  // namespace pageio::detail
