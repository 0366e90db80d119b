#include "io/start_method.hpp"

#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "io/methods/methods.hpp"
#include "io/methods/sync.hpp"

namespace pageio {
namespace detail {
namespace {

constexpr const char* start_io = "start the I/O method";

struct Candidate {
  Method kind;
  bool worker_threads = false;
};

std::vector<Candidate> candidates(const IoOptions& options) {
  if (options.method != Method::automatic) {
    return {{options.method, options.method == Method::worker && options.worker_threads}};
  }
  return {{Method::io_uring}, {Method::worker, true}, {Method::sync}};
}

Result<std::unique_ptr<IoMethod>> start(Candidate candidate, IoOptions options,
                                        const MethodContext& context) {
  options.worker_threads = candidate.worker_threads;
  if (candidate.kind == Method::io_uring) return make_io_uring_method(context);
  if (candidate.kind == Method::worker) return make_worker_method(options, context);
  return std::make_unique<SyncMethod>(context);
}

Result<StartedMethod> start_built_in(const IoOptions& options, const MethodContext& context) {
  std::string reason;
  for (const Candidate candidate : candidates(options)) {
    auto method = start(candidate, options, context);
    if (method) {
      return StartedMethod{*std::move(method),
                           {.method = candidate.kind,
                            .worker_threads = candidate.worker_threads,
                            .reason = std::move(reason)}};
    }
    reason += (reason.empty() ? "" : "; ") + method.error().message();
  }
  return explained(Errc::method_unavailable, start_io, reason);
}

}  // namespace

Result<void> validate_worker_count(std::optional<std::uint32_t> count, const char* operation) {
  if (!count || (*count >= 1 && *count <= max_io_workers)) return {};
  return explained(Errc::invalid_argument, operation, "io_workers is ", *count, ": use 1 to ",
                   max_io_workers, ", or leave it unset");
}

Result<void> validate(const IoOptions& options) {
  if (options.method < Method::automatic || options.method >= Method::custom) {
    return explained(Errc::invalid_argument, start_io,
                     "method must be automatic, sync, worker or io_uring");
  }
  if (options.max_requests < 1 || options.max_requests > max_io_requests) {
    return explained(Errc::invalid_argument, start_io, "max_requests is ", options.max_requests,
                     ": use 1 to ", max_io_requests);
  }
  return validate_worker_count(options.io_workers, start_io);
}

Result<StartedMethod> start_method(const IoOptions& options, const MethodContext& context) {
  if (!options.method_factory) return start_built_in(options, context);
  auto method = options.method_factory(context);
  if (!method) return method.error();
  if (*method) return StartedMethod{*std::move(method), {.method = Method::custom}};
  return explained(Errc::invalid_argument, start_io, "method_factory returned no method");
}

}  // namespace detail

std::string_view to_string(Method method) noexcept {
  switch (method) {
    case Method::automatic: return "automatic";
    case Method::sync: return "sync";
    case Method::worker: return "worker";
    case Method::io_uring: return "io_uring";
    case Method::custom: break;
  }
  return "custom";
}

IoCompletion perform(const IoRequest& request, std::span<std::byte> memory) noexcept {
  return detail::execute(request, memory);
}

Result<void> IoMethod::set_io_workers(std::optional<std::uint32_t> /*count*/) {
  return detail::explained(Errc::invalid_argument, "set the workers", "this method has no workers");
}

Result<std::unique_ptr<IoMethod>> make_io_method(const IoOptions& options,
                                                 const MethodContext& context) {
  if (auto checked = detail::validate(options); !checked) return checked.error();
  auto started = detail::start_built_in(options, context);
  if (!started) return started.error();
  return std::move(started->method);
}

}  // namespace pageio
