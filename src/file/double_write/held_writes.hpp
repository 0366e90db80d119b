// Starts the writes of one record a few at a time, while the next record is on its way.
//
// A sync is several requests, each of which waits for the one before. Behind a whole record's
// writes, the first of them would wait long, and during the others the disk would have no work.
#pragma once

#include <algorithm>
#include <vector>

#include "file/double_write/context.hpp"

namespace pageio::detail::double_write {

// Thread-safe. The members may block on I/O, and do not allocate.
class HeldWrites {
 public:
#ifdef PAGEIO_SIMULATION  // Its pools are tiny, and should hold writes too.
  static constexpr std::size_t least_slice = 1;
#else
  static constexpr std::size_t least_slice = 16;
#endif

  explicit HeldWrites(Context& context) : context_(context) { writes_.reserve(context.max_writes); }

  [[nodiscard]] std::size_t count() const { return count_; }

  // When it returns, all writes that were held before the call have been submitted. Then it holds
  // the `next`.
  void start_all(std::span<const PageWrite> next = {}) {
    const os::Lock lock(mutex_);
    context_.start_writes(std::span(writes_).last(count_), {});
    writes_.assign(next.begin(), next.end());
    count_ = next.size();
  }

  // Keeps two slices in flight until none is left, and calls `after_slice` for each. A sync has up
  // to five steps, so a slice is an eighth.
  template <class AfterSlice>
  void start_in_slices(AfterSlice after_slice) {
    for (std::optional<IoWaitRef> earlier;;) {
      os::Lock lock(mutex_);
      const auto rest = std::span(writes_).last(count_);
      const std::size_t slice = std::min(std::max(writes_.size() / 8, least_slice), rest.size());
      const std::optional<IoWaitRef> last = context_.start_writes(rest.first(slice), {});
      count_ = rest.size() - slice;
      lock.unlock();
      after_slice();
      if (slice == rest.size()) return;
      if (earlier) context_.io.wait(*earlier);
      earlier = last;
    }
  }

 private:
  Context& context_;
  os::Mutex mutex_{os::LockRank::double_write};
  std::vector<PageWrite> writes_ GUARDED_BY(mutex_);
  os::Atomic<std::size_t> count_{0};  // The last so many are held. It changes under the mutex.
};

}  // namespace pageio::detail::double_write
