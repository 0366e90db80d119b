// Owns the I/O method, and ends it only when no call of it is running.
//
// A read-write lock would do, but every call would write to its cache line. Here a caller counts
// itself in its own shard and then looks at `ended_`, and `end` sets that before it looks at the
// counts. So either the caller sees that the method has ended, or `end` sees the caller.
#pragma once

#include <pageio/io_method.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/scope_exit.hpp"
#include "os/shard.hpp"

namespace pageio::detail {

// Thread-safe.
class MethodOwner {
 public:
  // Until this, it has ended.
  void start(std::unique_ptr<IoMethod> method) {
    method_ = std::move(method);
    ended_ = false;
  }

  // The result of `use(method)`, or a default value once the method has ended.
  template <class Use>
  auto call(Use use) const -> decltype(use(std::declval<IoMethod&>())) {
    os::Atomic<std::uint32_t>& calls = shards_[os::thread_shard()].calls;
    ++calls;
    const ScopeExit leave([&] { --calls; });
    if (ended_) return decltype(use(*method_))();
    return use(*method_);
  }

  // No request may be in flight, so the calls that are still running are about to return.
  void end() {
    if (ended_.exchange(true)) return;
    for (const Shard& shard : shards_) {
      while (shard.calls != 0) os::yield();
    }
    method_->shutdown();
    method_.reset();
  }

 private:
  struct alignas(os::cache_line_bytes) Shard {
    os::Atomic<std::uint32_t> calls{0};
  };

  std::unique_ptr<IoMethod> method_;
  os::Atomic<bool> ended_{true};
  mutable std::array<Shard, os::shard_count> shards_;
};

}  // namespace pageio::detail
