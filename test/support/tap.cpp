#include "support/tap.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

namespace pageio::test {

class Tap::Method final : public IoMethod {
 public:
  Method(Tap& tap, std::unique_ptr<IoMethod> real, std::size_t slots)
      : tap_(tap), real_(std::move(real)), by_slot_(slots) {}

  Result<void> attach(const IoFile& file, const std::filesystem::path& path) override {
    if (!tap_.sees_copies && path.native().find("pageio.copies") != std::string::npos) {
      const os::Lock lock(tap_.mutex_);
      hidden_.insert(file.id);
    } else {
      tap_.on_attach(file, path);
    }
    return tap_.attach_error ? *tap_.attach_error : real_->attach(file, path);
  }
  void detach(const IoFile& file) override { real_->detach(file); }

  void submit(std::span<const IoRequest> requests) override {
    for (const IoRequest& request : requests) {
      const bool is_seen = sees(request);
      if (is_seen) tap_.on_submit(request);
      const os::Lock lock(tap_.mutex_);
      by_slot_[request.id.slot] = request;
      if (!is_seen) continue;
      if (tap_.keeps_requests) tap_.requests_.emplace_back(request).segments = {};
      tap_.most_in_flight_ = std::max(tap_.most_in_flight_, ++tap_.in_flight_);
    }
    real_->submit(requests);
  }

  std::size_t poll(std::span<IoCompletion> out) override {
    return pass(out.first(real_->poll(out)));
  }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    if (const IoRequest awaited = request(id); sees(awaited)) tap_.before_wait(awaited);
    return pass(out.first(real_->wait(id, out)));
  }

  bool watch(RequestId id) override { return tap_.announces && real_->watch(id); }
  void shutdown() override { real_->shutdown(); }
  [[nodiscard]] bool reads_reach_device(const IoFile& /*file*/) const override {
    return tap_.reaches_device;
  }
  [[nodiscard]] MethodTraits traits() const override {
    MethodTraits traits = real_->traits();
    traits.keeps_pages_in_file &= !tap_.keeps_pages_elsewhere;
    traits.has_device_queue = false;  // Else the requests would depend on the clock.
    return traits;
  }
  [[nodiscard]] bool stamps_pages() const override { return real_->stamps_pages(); }
  [[nodiscard]] bool allows_releasing_memory() const override {
    return !tap_.pins_memory && real_->allows_releasing_memory();
  }
  [[nodiscard]] WorkerStats worker_stats() const override { return real_->worker_stats(); }

 private:
  IoRequest request(RequestId id) {
    const os::Lock lock(tap_.mutex_);
    return by_slot_[id.slot];
  }

  bool sees(const IoRequest& request) {
    const os::Lock lock(tap_.mutex_);
    return !hidden_.contains(request.file.id);
  }

  std::size_t pass(std::span<IoCompletion> completions) {
    for (IoCompletion& completion : completions) {
      if (!sees(request(completion.id))) continue;
      tap_.on_completion(request(completion.id), completion);
      const os::Lock lock(tap_.mutex_);
      --tap_.in_flight_;
    }
    return completions.size();
  }

  Tap& tap_;
  std::unique_ptr<IoMethod> real_;
  std::vector<IoRequest> by_slot_;
  std::set<std::uint64_t> hidden_;
};

IoOptions Tap::on(IoOptions options) {
  options.method_factory = [this,
                            options](MethodContext context) -> Result<std::unique_ptr<IoMethod>> {
    if (!announces) context.announce = nullptr;
    auto real =
        options.method_factory ? options.method_factory(context) : make_io_method(options, context);
    if (!real) return real.error();
    memory = context.memory;
    return std::make_unique<Method>(*this, *std::move(real), context.max_requests);
  };
  return options;
}

std::vector<IoRequest> Tap::requests(IoOperation operation) const {
  const os::Lock lock(mutex_);
  std::vector<IoRequest> chosen;
  std::ranges::copy_if(requests_, std::back_inserter(chosen),
                       [&](const IoRequest& request) { return request.operation == operation; });
  return chosen;
}

std::size_t Tap::in_flight() const {
  const os::Lock lock(mutex_);
  return in_flight_;
}

std::size_t Tap::most_in_flight() const {
  const os::Lock lock(mutex_);
  return most_in_flight_;
}

}  // namespace pageio::test
