// Reads pages ahead for a caller who has no stream.
#include <algorithm>
#include <array>

#include "pool/merge_rule.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {

std::size_t prefetch(Pool& pool, OpenFile& file, std::vector<BlockNumber> missing) {
  Io& io = pool.io();
  io.poll();  // Reads that have ended keep their slots until somebody takes their completions.
  std::ranges::sort(missing);
  missing.erase(std::ranges::unique(missing).begin(), missing.end());

  const os::Clock::time_point start = os::Clock::now();
  MergeRule rule(io, MergeLimits::of({}, pool.store().page_bytes()));
  SequentialRun run;
  Batch batch(io, Batch::Need::prefetch);
  std::size_t started = 0;
  for (std::span<const BlockNumber> blocks = missing; !blocks.empty();) {
    std::size_t count = 1;
    while (count < blocks.size() && rule.goes_on(file, blocks[0], blocks[count - 1], blocks[count]))
      ++count;
    std::array<Frame*, max_request_pages> frames;
    const Claim claim =
        pool.loader().begin_read(batch, file, blocks.first(count), FillMode::prefetch, frames);
    if (claim.count > 0) batch.commit(run);
    // Under `sync`, reads that nobody came for would keep their slots until none was left.
    if (claim.status == AllocStatus::no_slot && io.cancel_oldest_prefetches(start)) continue;
    if (claim.count == 0 && claim.status != AllocStatus::ok) break;
    started += claim.count;
    blocks = blocks.subspan(std::max(claim.count, 1U));
  }
  return started;
}

}  // namespace pageio::detail
