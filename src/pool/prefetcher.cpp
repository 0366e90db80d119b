#include "pool/prefetcher.hpp"

#include <algorithm>
#include <array>

#include "pool/merge_rule.hpp"

namespace pageio::detail {

bool Prefetcher::Page::is_reserved() const {
  return frame != nullptr && frame->version == version &&
         frame->word().has_any(state::reserved_by_stream);
}

std::size_t Prefetcher::read(OpenFile& file, std::vector<BlockNumber>& missing) {
  std::vector<Page> started;
  started.reserve(missing.size());
  // Reads that have ended keep their slots until somebody takes their completions.
  while (io_.poll()) {
  }
  const Places places = take_places(missing.size());
  missing.resize(places.count);  // Before the sort, since the first are likely to be needed first.
  std::ranges::sort(missing);
  missing.erase(std::ranges::unique(missing).begin(), missing.end());
  start_reads(file, missing, started);

  const os::Lock lock(mutex_);
  for (std::size_t i = 0; i < places.count; ++i) {
    pages_[places.first - first_place_ + i] = i < started.size() ? started[i] : Page();
  }
  return started.size();
}

Prefetcher::Places Prefetcher::take_places(std::size_t wanted) {
  LookAheadBudget& budget = loader_.budget();
  const os::Lock lock(mutex_);
  while (!pages_.empty() && !pages_.front().is_reserved() && give_up_oldest()) {
  }
  const std::size_t share = budget.fair_share(grant_, /*enough=*/budget.total());
  budget.adjust(grant_, static_cast<std::uint32_t>(std::min(pages_.size() + wanted, share)));
  while (pages_.size() + wanted > grant_.frames && give_up_oldest()) {
  }
  const std::size_t room = grant_.frames - std::min<std::size_t>(grant_.frames, pages_.size());
  const Places places{first_place_ + pages_.size(), std::min(wanted, room)};
  pages_.resize(pages_.size() + places.count, {.is_being_started = true});
  samples_left_ = static_cast<std::int32_t>(store_.frame_count() / misses_per_sample);
  return places;
}

// It stops where a stream would wait: for a slot, or for the write of a dirty victim.
void Prefetcher::start_reads(OpenFile& file, std::span<const BlockNumber> blocks,
                             std::vector<Page>& started) {
  MergeRule rule(io_, MergeLimits::of({}, store_.page_bytes()));
  SequentialRun run;
  Batch batch(io_, Batch::Need::optional);
  while (!blocks.empty()) {
    std::size_t count = 1;
    while (count < blocks.size() && rule.goes_on(file, blocks[0], blocks[count - 1], blocks[count]))
      ++count;
    std::array<Frame*, max_request_pages> frames;
    const std::optional<PageLoader::Attempt> attempt =
        loader_.try_read_ahead(batch, file, blocks.first(count), frames, run);
    if (!attempt) {
      batch.submit();
      if (cancel_oldest_reads()) continue;
      return;
    }
    const FrameStore::Claim& claim = attempt->claim;
    if (claim.count == 0 && claim.status != AllocStatus::ok) return;
    for (Frame* frame : std::span(frames).first(claim.count)) {
      started.push_back({frame, frame->version, attempt->wait_ref});
    }
    blocks = blocks.subspan(std::max(claim.count, 1U));
  }
}

// Under `sync` a read is carried out by the thread that wants its page. Those that nobody came for
// would keep their slots, until none was left. False if it freed none.
bool Prefetcher::cancel_oldest_reads() {
  const os::Lock lock(mutex_);
  std::uint32_t cancelled = 0;
  for (const Page& page : pages_) {
    if (page.frame == nullptr || io_.is_finished(page.wait_ref)) continue;
    if (cancelled == Batch::capacity || !io_.cancel(page.wait_ref)) break;
    ++cancelled;
  }
  return cancelled > 0;
}

// False if there is none, or its read cannot be stopped. It then still counts against the grant.
bool Prefetcher::give_up_oldest() {
  if (pages_.empty()) return false;
  const Page& page = pages_.front();
  if (page.is_being_started) return false;
  if (page.is_reserved()) {
    if (!io_.cancel(page.wait_ref)) return false;
    page.frame->word().end_reservation();
  }
  pages_.pop_front();
  ++first_place_;
  return true;
}

void Prefetcher::give_up_all() {
  while (io_.poll()) {
  }
  const os::Lock lock(mutex_);
  while (give_up_oldest()) {
  }
  loader_.budget().adjust(grant_, static_cast<std::uint32_t>(pages_.size()));
  if (!pages_.empty()) samples_left_ = 1;
}

}  // namespace pageio::detail
