#include "file/sync_files.hpp"

#include <vector>

#include "base/errors.hpp"

namespace pageio::detail {

SyncedFiles sync_files(std::span<const std::shared_ptr<OpenFile>> files, std::uint32_t at_once,
                       const std::stop_token& stop) {
  const Batch::Then then = files.size() == 1 ? Batch::Then::wait : Batch::Then::carry_on;
  std::vector<Result<void>> started;
  started.reserve(files.size());
  SyncedFiles synced;
  for (;; ++synced.count) {
    while (started.size() < std::min(files.size(), synced.count + at_once) &&
           !stop.stop_requested())
      started.push_back(or_out_of_memory([&] { return files[started.size()]->start_sync(then); }));
    if (synced.count == started.size()) return synced;
    Result<void> outcome = std::move(started[synced.count]);
    if (outcome) outcome = or_out_of_memory([&] { return files[synced.count]->finish_sync(); });
    keep_first_failure(synced.outcome, std::move(outcome));
  }
}

}  // namespace pageio::detail
