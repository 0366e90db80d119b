#include "stream/read_plan.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>

namespace pageio::detail {
namespace {

// The page table is seldom in the CPU's cache, so its buckets are fetched this far ahead.
constexpr Position lookups_ahead = 8;

}  // namespace

ReadPlan::ReadPlan(Pool& pool, Window& window, std::uint32_t capacity, const Source& source)
    : pool_(pool),
      window_(window),
      sequential_run_(source.kind == Source::Kind::range &&
                      source.max_blocks >=
                          SequentialRun::long_run_bytes / pool.store().page_bytes()) {
  misses_.reserve(capacity);
  runs_.reserve(capacity);
  by_position_.reserve(capacity);
}

void ReadPlan::make(Position first, Position end, MergeLimits limits) {
  find_misses(first, end);
  form_runs(limits);
  order_runs(first, end);
}

void ReadPlan::find_misses(Position first, Position end) {
  misses_.clear();
  for (Position position = first; position < end; ++position) {
    if (position + lookups_ahead < end) {
      const Entry& later = window_[position + lookups_ahead];
      __builtin_prefetch(&later.file->index.bucket(later.block));
    }
    const Entry& entry = window_[position];
    OpenFile& file = *entry.file;
    if (entry.stage == Entry::Stage::delivered ||
        pool_.store().reserve(file, entry.block, Reservation::of_stream) ||
        entry.block >= file.zeros_from) {
      continue;
    }
    misses_.push_back({.file = &file, .block = entry.block, .position = position});
  }

  const auto before = [](const Miss& a, const Miss& b) {
    if (a.file != b.file) return a.file->id < b.file->id;
    return a.block != b.block ? a.block < b.block : a.position < b.position;
  };
  if (!std::ranges::is_sorted(misses_, before)) std::ranges::sort(misses_, before);
  const auto repeats = std::ranges::unique(
      misses_, [](const Miss& a, const Miss& b) { return a.block == b.block && a.file == b.file; });
  misses_.erase(repeats.begin(), repeats.end());
  for (const Miss& miss : misses_) window_[miss.position].stage = Entry::Stage::planned;
}

void ReadPlan::form_runs(MergeLimits limits) {
  MergeRule rule(pool_.io(), limits);
  const auto count = static_cast<std::uint32_t>(misses_.size());
  for (std::uint32_t begin = 0, end = 0; begin < count; begin = end) {
    const Miss& first = misses_[begin];
    do {
      ++end;
    } while (end < count && misses_[end].file == first.file &&
             rule.goes_on(*first.file, first.block, misses_[end - 1].block, misses_[end].block));
    runs_.push_back(run_of(begin, end));
  }
}

// A counting sort. No two runs are first needed at one position.
void ReadPlan::order_runs(Position first, Position end) {
  by_position_.assign(end - first, Run());
  for (const Run& run : runs_) by_position_[run.first_needed - first] = run;
  std::ranges::copy_if(std::views::reverse(by_position_), runs_.begin(),
                       [](const Run& run) { return run.end > 0; });
}

ReadPlan::Run ReadPlan::run_of(std::uint32_t begin, std::uint32_t end) const {
  const auto misses = std::span(misses_).subspan(begin, end - begin);
  return {begin, end, std::ranges::min(misses, {}, &Miss::position).position};
}

std::uint32_t ReadPlan::units_of(std::uint32_t begin, std::uint32_t end) const {
  return Device::units_of((misses_[end - 1].block - misses_[begin].block + 1) *
                          pool_.store().page_bytes());
}

std::uint32_t ReadPlan::end_of_next(std::uint32_t depth) const {
  const Run& run = runs_.back();
  const BlockNumber limit =
      misses_[run.begin].block + Device::request_pages(depth, pool_.store().page_bytes());
  std::uint32_t end = run.end;
  while (misses_[end - 1].block >= limit) --end;
  return end;
}

std::uint32_t ReadPlan::next_units(std::uint32_t depth) const {
  return units_of(runs_.back().begin, end_of_next(depth));
}

std::optional<std::uint32_t> ReadPlan::start_next(Batch& batch, std::uint32_t depth) {
  const Run run = runs_.back();
  if (runs_.size() > 1) {
    const Miss& next = misses_[runs_.end()[-2].begin];
    pool_.store().prefetch_for_claim(*next.file, next.block);
  }
  std::array<BlockNumber, max_request_pages> blocks;
  for (std::uint32_t i = run.begin; i < run.end; ++i) blocks[i - run.begin] = misses_[i].block;
  std::array<Frame*, max_request_pages> frames;
  const Claim claim = pool_.loader().begin_read_ahead(
      batch, *misses_[run.begin].file, std::span(blocks).first(end_of_next(depth) - run.begin),
      frames);
  if (claim.count == 0 && claim.status != AllocStatus::ok) return std::nullopt;

  if (claim.count == 0) window_[misses_[run.begin].position].stage = Entry::Stage::passive;
  for (std::uint32_t i = 0; i < claim.count; ++i) {
    Entry& entry = window_[misses_[run.begin + i].position];
    entry.stage = Entry::Stage::started;
    entry.wait_ref = batch.wait_ref();
    entry.frame = frames[i];
  }
  if (claim.count > 0) batch.commit(sequential_run_);
  const std::uint32_t end = run.begin + std::max(claim.count, 1U);
  runs_.pop_back();
  if (end < run.end) {
    const Run rest = run_of(end, run.end);
    runs_.insert(
        std::ranges::upper_bound(runs_, rest.first_needed, std::greater(), &Run::first_needed),
        rest);
  }
  if (claim.count == 0) return 0;
  const std::uint32_t units = units_of(run.begin, end);
  window_[end < run.end ? run_of(run.begin, end).first_needed : run.first_needed].lead_units =
      static_cast<std::uint16_t>(units);
  return units;
}

void ReadPlan::clear() {
  for (const Run& run : runs_) {
    for (std::uint32_t i = run.begin; i < run.end; ++i) {
      window_[misses_[i].position].stage = Entry::Stage::passive;
    }
  }
  runs_.clear();
}

}  // namespace pageio::detail
