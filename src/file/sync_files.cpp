#include "file/sync_files.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/errors.hpp"
#include "os/thread.hpp"

namespace pageio::detail {

SyncedFiles sync_files(std::span<const std::shared_ptr<OpenFile>> files, std::uint32_t at_once,
                       bool on_threads, const std::stop_token& stop) {
  std::vector<std::optional<Result<void>>> outcomes(files.size());
  const std::size_t threads = on_threads ? std::min<std::size_t>(at_once, files.size()) : 1;
  const std::size_t group = on_threads || files.size() == 1 ? 1 : at_once;
  const Batch::Then then = group == 1 ? Batch::Then::wait : Batch::Then::carry_on;
  os::Atomic<std::size_t> next{0};
  const auto work = [&] {
    while (!stop.stop_requested()) {
      const std::size_t first = next.fetch_add(group);
      const std::size_t end = std::min(first + group, files.size());
      if (first >= end) return;
      for (std::size_t i = first; i < end; ++i) {
        outcomes[i] = or_out_of_memory([&] { return files[i]->start_sync(then); });
      }
      for (std::size_t i = first; i < end; ++i) {
        std::optional<Result<void>>& outcome = outcomes[i];
        if (outcome && *outcome)
          outcome = or_out_of_memory([&] { return files[i]->finish_sync(); });
      }
    }
  };

  std::vector<os::Thread> helpers;
  helpers.reserve(threads);
  while (helpers.size() + 1 < threads) {
    auto helper = or_out_of_memory([&] { return os::start_thread("pageio-sync", work); });
    if (!helper) break;
    helpers.push_back(*std::move(helper));
  }
  work();
  for (os::Thread& helper : helpers) helper.join();

  SyncedFiles synced;
  for (std::optional<Result<void>>& outcome : outcomes) {
    if (!outcome) continue;
    ++synced.count;
    keep_first_failure(synced.outcome, *std::move(outcome));
  }
  return synced;
}

}  // namespace pageio::detail
