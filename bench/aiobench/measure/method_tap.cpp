#include "aiobench/measure/method_tap.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>

#include "aiobench/measure/forwarding_method.hpp"

namespace aiobench {
namespace {

class TappedMethod final : public ForwardingMethod {
 public:
  TappedMethod(MethodTap& tap, std::unique_ptr<IoMethod> real)
      : ForwardingMethod(std::move(real)), tap_(tap) {}

  pageio::Result<void> attach(const pageio::IoFile& file,
                              const std::filesystem::path& path) override {
    tap_.file = file;
    return ForwardingMethod::attach(file, path);
  }

  void submit(std::span<const pageio::IoRequest> requests) override {
    for (const pageio::IoRequest& request : requests) {
      if (request.operation == pageio::IoOperation::read) note(request, tap_.reads, read_end_);
      if (request.operation == pageio::IoOperation::write) note(request, tap_.writes, write_end_);
    }
    ForwardingMethod::submit(requests);
  }

 private:
  void note(const pageio::IoRequest& request, IssuedRequests& issued, std::uint64_t& last_end) {
    const auto bound = [](std::uint64_t value) { return value == 0 ? 0 : std::bit_ceil(value); };
    const std::scoped_lock lock(mutex_);
    ++issued.sizes[bound(request.bytes)];
    ++issued.distances[bound(std::max(request.offset, last_end) -
                             std::min(request.offset, last_end))];
    last_end = request.offset + request.bytes;
  }

  MethodTap& tap_;
  std::mutex mutex_;
  std::uint64_t read_end_ = 0;
  std::uint64_t write_end_ = 0;
};

}  // namespace

pageio::IoOptions MethodTap::on(pageio::IoOptions options) {
  options.method_factory =
      [this, options](
          pageio::MethodContext context) -> pageio::Result<std::unique_ptr<pageio::IoMethod>> {
    if (takes_completions) context.announce = nullptr;
    auto real = pageio::make_io_method(options, context);
    if (!real) return real.error();
    method = real->get();
    memory = context.memory;
    return std::make_unique<TappedMethod>(*this, *std::move(real));
  };
  return options;
}

}  // namespace aiobench
