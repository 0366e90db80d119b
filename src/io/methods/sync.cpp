// The `sync` method: advice at submission, and the system call in the thread that waits.
#include "io/methods/cache_guess.hpp"
#include "io/methods/deferred.hpp"
#include "io/methods/methods.hpp"

namespace pageio::detail {
namespace {

class SyncMethod final : public IoMethod {
 public:
  explicit SyncMethod(const MethodContext& context) : deferred_(context, guess_) {}

  void submit(std::span<const IoRequest> requests) override {
    for (const IoRequest& request : requests) {
      if (is_buffered_read(request) && !request.awaited && !request.sequential &&
          guess_.expect_miss(request)) {
        advise(request);
      }
      deferred_.add(request);
    }
  }

  std::size_t poll(std::span<IoCompletion> /*out*/) override { return 0; }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    return deferred_.run(id, out[0]) ? 1 : 0;
  }

  bool cancel(RequestId id) override { return deferred_.cancel(id); }

  [[nodiscard]] bool allows_releasing_memory() const override { return true; }

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const override {
    return guess_.reads_reach_device(file);
  }

 private:
  CacheGuess guess_;
  DeferredRequests deferred_;
};

}  // namespace

std::unique_ptr<IoMethod> make_sync_method(const MethodContext& context) {
  return std::make_unique<SyncMethod>(context);
}

}  // namespace pageio::detail

pageio::IoCompletion pageio::perform(const IoRequest& request,
                                     std::span<std::byte> memory) noexcept {
  return detail::execute(request, memory);
}
