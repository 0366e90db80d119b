// The public handle on a file. Its streams are made in read_stream.cpp.
#include <pageio/file.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

#include "api/blocking.hpp"
#include "api/hit.hpp"
#include "base/errors.hpp"
#include "pool/pool.hpp"
#include "stream/source.hpp"

namespace pageio {
namespace {

using detail::Counters;
using detail::Frame;
using detail::Hold;
using detail::OpenFile;
using detail::PageRef;
using detail::Pool;
namespace state = detail::state;

[[gnu::noinline]] Result<Pin> pin_slowly(Pool* pool, OpenFile* file, BlockNumber block) {
  if (file == nullptr) return Error(Errc::closed);
  const os::NoCancellation no_cancellation;
  detail::PinStats pin_stats;
  const Result<Frame*> frame = pool->loader().pin(*file, block, pin_stats);
  if (frame || pin_stats.started_read) {
    file->counters.add(pin_stats.started_read ? Counters::misses : Counters::hits);
  }
  if (!frame) return frame.error();
  return Pin(pool->store().reference(**frame, block));
}

template <class Blocks>
Result<std::size_t> prefetch_blocks(Pool* pool, OpenFile* file, const Blocks& blocks) {
  if (file == nullptr) return Error(Errc::closed);
  if (auto open = file->check_open("prefetch"); !open) return open.error();
  std::vector<BlockNumber> missing;
  for (const BlockNumber block : blocks) {
    if (missing.size() >= pool->loader().look_ahead_limit()) break;
    const detail::FrameState word = detail::FrameStore::peek(*file, block);
    if ((word & (state::mapped | state::failed)) != state::mapped && block < file->zeros_from)
      missing.push_back(block);
  }
  const os::NoCancellation no_cancellation;
  return missing.empty() ? 0 : detail::prefetch(*pool, *file, std::move(missing));
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  File previous(std::move(other));
  pool_.swap(previous.pool_);
  file_.swap(previous.file_);
  index_.swap(previous.index_);
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): each Result on the way is checked before it is read.
File::~File() {
  if (file_ && !pool_->in_forked_child()) {
    const os::NoCancellation no_cancellation;
    pool_->close_file_unattended(*file_);
  }
}

const std::filesystem::path& File::path() const noexcept {
  static const std::filesystem::path none;
  const std::filesystem::path* path = file_ ? file_->parsed_path() : nullptr;
  return path != nullptr ? *path : none;
}

BlockNumber File::block_count() const noexcept { return file_ ? file_->block_count.load() : 0; }
std::uint64_t File::size_bytes() const noexcept { return file_ ? file_->size_bytes() : 0; }

Result<Pin> File::pin(BlockNumber block) const {
  if (const PageRef hit = try_hit(*this, block, Hold::pin); hit.frame != nullptr) return Pin(hit);
  return pin_slowly(pool_.get(), file_.get(), block);
}

std::optional<Pin> File::try_pin(BlockNumber block) const {
  if (!file_ || pool_->in_forked_child()) return std::nullopt;
  // A read that has ended makes its page valid only when somebody takes its completion.
  if (state::has_any(detail::FrameStore::peek(*file_, block), state::reading)) {
    const os::NoCancellation no_cancellation;
    pool_->io().poll();
  }
  if (const PageRef hit = try_hit(*this, block, Hold::pin); hit.frame != nullptr) return Pin(hit);
  return std::nullopt;
}

Result<std::size_t> File::prefetch(std::span<const BlockNumber> blocks) const {
  return prefetch_blocks(pool_.get(), file_.get(), blocks);
}

Result<std::size_t> File::prefetch(BlockRange range) const {
  if (auto valid = detail::check_range(range, "prefetch"); !valid) return valid.error();
  const BlockNumber end = std::min(range.end(), file_ ? file_->zeros_from.load() : 0);
  return prefetch_blocks(pool_.get(), file_.get(),
                         std::views::iota(std::min(range.first(), end), end));
}

Result<ReadGuard> File::read(BlockNumber block) const {
  if (const PageRef hit = try_hit(*this, block, Hold::shared); hit.frame != nullptr)
    return ReadGuard(hit);
  Result<Pin> pinned = pin_slowly(pool_.get(), file_.get(), block);
  if (!pinned) return pinned.error();
  return std::move(*pinned).read();
}

Result<WriteGuard> File::write(BlockNumber block) const {
  if (const PageRef hit = try_hit(*this, block, Hold::exclusive); hit.frame != nullptr)
    return WriteGuard(hit);
  if (file_ && !file_->writable) return file_->error(Errc::read_only, "write", block);
  Result<Pin> pinned = pin_slowly(pool_.get(), file_.get(), block);
  if (!pinned) return pinned.error();
  return std::move(*pinned).write();
}

Result<WriteGuard> File::overwrite(BlockNumber block) const {
  if (!file_) return Error(Errc::closed);
  if (!file_->writable) return file_->error(Errc::read_only, "overwrite", block);
  const os::NoCancellation no_cancellation;
  const auto latched = pool_->loader().latch_to_overwrite(*file_, block);
  if (!latched) return latched.error();
  file_->counters.add(Counters::hits);
  WriteGuard page(pool_->store().reference(*latched->frame, block));
  return detail::or_out_of_memory([&]() -> Result<WriteGuard> {
    if (begin_overwrite(pool_->store(), *latched->frame, latched->undo)) return std::move(page);
    return file_->error(file_->is_closed() ? Errc::closed : Errc::out_of_range, "overwrite", block);
  });
}

Result<BlockNumber> File::extend(std::uint64_t pages) const {
  return detail::blocking(file_, [&] { return file_->extend(pages, /*is_total=*/false); });
}

Result<void> File::grow_to(std::uint64_t pages) const {
  const auto first =
      detail::blocking(file_, [&] { return file_->extend(pages, /*is_total=*/true); });
  return first ? Result<void>() : first.error();
}

Result<void> File::truncate(std::uint64_t pages, std::optional<Lsn> record_end) const {
  return detail::blocking(file_, [&] { return pool_->truncate(*file_, pages, record_end); });
}

Result<void> File::write_back() const {
  return detail::blocking(file_, [&] { return pool_->flush(*file_, Pool::Sync::no); });
}

Result<void> File::flush() const {
  return detail::blocking(file_, [&] { return pool_->flush(*file_, Pool::Sync::yes); });
}

Result<void> File::drop_clean_pages() const {
  return detail::blocking(file_, [&] { return pool_->drop_clean_pages(*file_); });
}

Result<void> File::note_write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  return detail::blocking(file_, [&] { return detail::note_write(*pool_, *file_, offset, bytes); });
}

Result<void> File::refresh(BlockNumber first) const {
  return detail::blocking(file_, [&] { return detail::refresh(*pool_, *file_, first); });
}

Result<void> File::close() {
  return detail::blocking(file_, [&] { return pool_->close_file(*file_); });
}

Result<void> File::discard() {
  return detail::blocking(file_, [&] { return pool_->discard_file(*file_); });
}

TornPages File::torn_pages() const {
  const detail::FileCopies* found = file_ ? file_->copies() : nullptr;
  if (found == nullptr) return {};
  return {.repaired = {found->repaired.begin(), found->repaired.end()},
          .doubtful = {found->doubtful.begin(), found->doubtful.end()}};
}

FileStats File::stats() const {
  return file_ && !pool_->in_forked_child() ? file_->stats() : FileStats();
}

std::vector<RequestInFlight> File::requests_in_flight() const {
  if (!file_ || pool_->in_forked_child()) return {};
  return pool_->requests_in_flight(file_.get());
}

}  // namespace pageio
