// Requests that are carried out by whoever first waits for them. That is all of `sync`; the other
// methods use it for what they do not hand off.
#pragma once

#include <pageio/io_method.hpp>

#include <cstddef>
#include <span>

#include "io/methods/cache_guess.hpp"
#include "io/methods/pending_set.hpp"
#include "os/memory.hpp"
#include "request/execute.hpp"

namespace pageio::detail {

inline void advise(const IoRequest& read) {
  os::advise_will_need(read.file.descriptor, read.offset, read.bytes);
}

// Thread-safe.
class DeferredRequests {
 public:
  DeferredRequests(const MethodContext& context, CacheGuess& guess)
      : memory_(context.memory),
        guess_(guess),
        requests_(context.max_requests),
        pending_(context.max_requests) {}

  void add(const IoRequest& request) {
    requests_[request.id.slot] = request;
    pending_.add(request.id);
  }

  // Carries out the request. False if it is not here, or another thread has taken it.
  bool run(RequestId id, IoCompletion& out) {
    if (!pending_.take(id)) return false;
    const IoRequest& request = requests_[id.slot];
    // The guess decides on advice, which these two kinds never get.
    out = request.awaited || request.sequential
              ? execute(request, memory_)
              : execute_and_notify(request, memory_, [&](bool missed) {
                  if (missed) guess_.note_miss(request.file);
                });
    return true;
  }

  [[nodiscard]] bool contains(RequestId id) const { return pending_.contains(id); }

  // As IoMethod's.
  bool cancel(RequestId id) { return pending_.take(id); }

 private:
  std::span<std::byte> memory_;
  CacheGuess& guess_;
  os::ZeroedArray<IoRequest> requests_;
  PendingSet pending_;
};

}  // namespace pageio::detail
