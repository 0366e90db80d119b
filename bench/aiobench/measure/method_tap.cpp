#include "aiobench/measure/method_tap.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>

namespace aiobench {
namespace {

class TappedMethod final : public pageio::IoMethod {
 public:
  TappedMethod(MethodTap& tap, std::unique_ptr<IoMethod> real)
      : tap_(tap), real_(std::move(real)) {}

  pageio::Result<void> attach(const pageio::IoFile& file,
                              const std::filesystem::path& path) override {
    tap_.file = file;
    return real_->attach(file, path);
  }

  void submit(std::span<const pageio::IoRequest> requests) override {
    for (const pageio::IoRequest& request : requests) {
      if (request.operation == pageio::IoOperation::read) note(request, tap_.reads, read_end_);
      if (request.operation == pageio::IoOperation::write) note(request, tap_.writes, write_end_);
    }
    real_->submit(requests);
  }

  void detach(const pageio::IoFile& file) override { real_->detach(file); }
  std::size_t poll(std::span<pageio::IoCompletion> out) override { return real_->poll(out); }
  std::size_t wait(pageio::RequestId id, std::span<pageio::IoCompletion> out) override {
    return real_->wait(id, out);
  }
  void shutdown() override { real_->shutdown(); }
  [[nodiscard]] bool reads_reach_device(const pageio::IoFile& file) const override {
    return real_->reads_reach_device(file);
  }
  [[nodiscard]] bool stamps_pages() const override { return real_->stamps_pages(); }
  [[nodiscard]] pageio::WorkerStats worker_stats() const override { return real_->worker_stats(); }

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
  std::unique_ptr<IoMethod> real_;
  std::mutex mutex_;
  std::uint64_t read_end_ = 0;
  std::uint64_t write_end_ = 0;
};

}  // namespace

pageio::IoOptions MethodTap::on(pageio::IoOptions options) {
  options.method_factory = [this, options](const pageio::MethodContext& context)
      -> pageio::Result<std::unique_ptr<pageio::IoMethod>> {
    auto real = pageio::make_io_method(options, context);
    if (!real) return real.error();
    method = real->get();
    memory = context.memory;
    return std::make_unique<TappedMethod>(*this, *std::move(real));
  };
  return options;
}

}  // namespace aiobench
