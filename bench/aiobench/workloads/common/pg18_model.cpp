#include "aiobench/workloads/common/pg18_model.hpp"

#include "aiobench/measure/forwarding_method.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench::pg18 {
namespace {

// What io_max_concurrency comes to at most, unless it is set.
constexpr std::uint32_t usual_max_concurrency = 64;

// It sets the hints by which the built-in methods choose, and submits each request alone.
class HintingMethod final : public ForwardingMethod {
 public:
  HintingMethod(std::unique_ptr<IoMethod> real, bool is_synchronous)
      : ForwardingMethod(std::move(real)), is_synchronous_(is_synchronous) {}

  void submit(std::span<const pageio::IoRequest> requests) override {
    for (pageio::IoRequest request : requests) {
      request.awaited = is_synchronous_;
      request.sequential = true;
      ForwardingMethod::submit(std::span(&request, 1));
    }
  }

 private:
  const bool is_synchronous_;
};

}  // namespace

// At a depth of 0 a stream still merges its reads, and makes them one at a time.
std::uint32_t stream_depth(const Config& config) {
  return config.workload->follows_index() ? 0
                                          : std::min(queue_depth(config), usual_max_concurrency);
}

// At a depth of 0 the scanning process does each read itself, under any method. Otherwise workers
// get all of them. Only `sync` gives advice, and never in a sequential scan.
pageio::IoOptions io_options(const Config& config, pageio::IoOptions options) {
  const bool is_synchronous = config.io_concurrency == 0;
  options.always_offload = !is_synchronous;
  const bool is_sequential =
      config.method == pageio::Method::sync && config.workload->traits.name == "seq";
  if (!is_synchronous && !is_sequential) return options;
  options.method_factory = [=](const pageio::MethodContext& context)
      -> pageio::Result<std::unique_ptr<pageio::IoMethod>> {
    auto real = pageio::make_io_method(options, context);
    if (!real) return real.error();
    return std::make_unique<HintingMethod>(*std::move(real), is_synchronous);
  };
  return options;
}

}  // namespace aiobench::pg18
