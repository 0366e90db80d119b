// The `sync` method: advice at submission, and the system call in the thread that waits. The other
// methods build on it, for the requests that they do not hand over.
#pragma once

#include <pageio/io_method.hpp>

#include <cstddef>
#include <span>
#include <utility>

#include "io/methods/cache_guess.hpp"
#include "io/methods/pending_set.hpp"
#include "os/file.hpp"
#include "os/memory.hpp"
#include "request/execute.hpp"

namespace pageio::detail {

class SyncMethod : public IoMethod {
 public:
  explicit SyncMethod(MethodContext context) : context_(std::move(context)) {}

  void submit(std::span<const IoRequest> requests) override {
    for (const IoRequest& request : requests) {
      advise_if_cold(request);
      defer(request);
    }
  }

  [[nodiscard]] bool can_write_atomically(const IoFile& file,
                                          std::uint32_t page_bytes) const final {
    return file.direct && os::has_atomic_writes(file.descriptor, page_bytes);
  }

  std::size_t poll(std::span<IoCompletion> /*out*/) override { return 0; }

  std::size_t wait(RequestId id, std::span<IoCompletion> out) override {
    if (!deferred_.take(id)) return 0;
    const IoRequest& request = requests_[id.slot];
    bool has_missed = false;
    const bool is_probed =
        may_get_advice(request) || (is_buffered_read(request) && request.is_demand &&
                                    guess_.should_probe_demand(request.file));
    out[0] = is_probed ? execute_and_notify(request, context_.memory,
                                            [&](bool missed) { has_missed = missed; })
                       : execute(request, context_.memory);
    if (has_missed)
      request.awaited ? guess_.note_demand_miss(request.file) : guess_.note_miss(request.file);
    out[0].missed_cache = has_missed;
    return 1;
  }

  [[nodiscard]] MethodTraits traits() const override { return {.has_device_queue = true}; }

  bool cancel(RequestId id) override { return deferred_.take(id); }

  [[nodiscard]] bool allows_releasing_memory() const final { return true; }

  [[nodiscard]] bool reads_reach_device(const IoFile& file) const final {
    return guess_.reads_reach_device(file);
  }

 protected:
  // Leaves the request to whoever first waits for it.
  void defer(const IoRequest& request) {
    requests_[request.id.slot] = request;
    deferred_.add(request.id);
  }

  // True if it gave advice.
  bool advise_if_cold(const IoRequest& request) {
    if (!may_get_advice(request) || !guess_.expect_miss(request)) return false;
    os::advise_will_need(request.file.descriptor, request.offset, request.bytes);
    return true;
  }

  const MethodContext context_;
  CacheGuess guess_;
  PendingSet deferred_{context_.max_requests};

 private:
  static bool may_get_advice(const IoRequest& request) {
    return is_buffered_read(request) && !request.awaited && !request.sequential;
  }

  os::ZeroedArray<IoRequest> requests_{context_.max_requests};
};

}  // namespace pageio::detail
