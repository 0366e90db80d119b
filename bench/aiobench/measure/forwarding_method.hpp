// The base of the tool's I/O methods, which stand on a built-in one and change only `submit` or
// `attach`.
#pragma once

#include <pageio/io_method.hpp>

#include <memory>
#include <utility>

namespace aiobench {

class ForwardingMethod : public pageio::IoMethod {
 public:
  explicit ForwardingMethod(std::unique_ptr<IoMethod> real) : real_(std::move(real)) {}

  pageio::Result<void> attach(const pageio::IoFile& file,
                              const std::filesystem::path& path) override {
    return real_->attach(file, path);
  }
  void detach(const pageio::IoFile& file) override { real_->detach(file); }
  void submit(std::span<const pageio::IoRequest> requests) override { real_->submit(requests); }
  std::size_t poll(std::span<pageio::IoCompletion> out) override { return real_->poll(out); }
  std::size_t wait(pageio::RequestId id, std::span<pageio::IoCompletion> out) override {
    return real_->wait(id, out);
  }
  bool watch(pageio::RequestId id) override { return real_->watch(id); }
  void shutdown() override { real_->shutdown(); }
  [[nodiscard]] bool reads_reach_device(const pageio::IoFile& file) const override {
    return real_->reads_reach_device(file);
  }
  [[nodiscard]] pageio::MethodTraits traits() const override { return real_->traits(); }
  [[nodiscard]] bool stamps_pages() const override { return real_->stamps_pages(); }
  [[nodiscard]] pageio::WorkerStats worker_stats() const override { return real_->worker_stats(); }

 private:
  std::unique_ptr<IoMethod> real_;
};

}  // namespace aiobench
