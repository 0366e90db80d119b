// Watches the requests of a pool whose pages have labels, and holds them to invariants 8 and 9.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <vector>

#include "os/lock.hpp"
#include "support/labels.hpp"
#include "support/tap.hpp"

namespace pageio::test {

// Thread-safe. It must outlive its pool.
class RequestWatch {
 public:
  using Versions = std::vector<std::uint64_t>;  // By block.

  // It also follows which versions of the first `shared_pages` pages of table 0 are durable.
  RequestWatch(std::size_t page_bytes, BlockNumber shared_pages, bool repairs);

  // `options`, with this watch on their method.
  IoOptions on(const IoOptions& options) { return tap_.on(options); }

  void note_log_durable(Lsn lsn) { log_durable_ = lsn; }

  // A version is durable once a sync has succeeded that began after its write had ended.
  [[nodiscard]] Versions durable_versions() const;

  // Throws std::logic_error if a request has broken a rule.
  void throw_what_was_seen() const;

 private:
  void on_submit(const IoRequest& request);
  void on_completion(const IoRequest& request, const IoCompletion& completion);
  std::vector<Label> labels_in(const IoRequest& request) REQUIRES(mutex_);

  const std::size_t page_bytes_;
  const bool repairs_;
  std::atomic<Lsn> log_durable_{0};
  Tap tap_;

  mutable os::Mutex mutex_{os::LockRank::unranked};
  std::map<PageName, std::uint64_t> writing_ GUARDED_BY(mutex_);
  std::map<std::uint64_t, Versions> written_ GUARDED_BY(mutex_);  // By the id of each opening.
  std::map<std::uint64_t, Versions> syncing_
      GUARDED_BY(mutex_);  // The same at each sync's start, by slot.
  Versions durable_ GUARDED_BY(mutex_);
  const char* broken_rule_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace pageio::test
