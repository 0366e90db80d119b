#include "tape/tape_impl.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "base/errors.hpp"
#include "os/cancellation.hpp"

namespace pageio::detail {
namespace {

constexpr std::size_t length_offset = 4;
constexpr std::uint32_t block_header_bytes = 8;

}  // namespace

TapeImpl::TapeImpl(std::shared_ptr<TapeSetImpl> set)
    : set_(std::move(set)),
      target_(set_->add_tape()),
      payload_bytes_(target_.page_bytes - block_header_bytes),
      prealloc_blocks_(
          std::min(set_->options().prealloc_first_blocks, set_->options().prealloc_limit_blocks)) {}

TapeImpl::~TapeImpl() {
  release_memory();
  writes_.finish();
  set_->file().free(map_, freed_blocks_, reading_ ? blocks_for(size_bytes_) : map_.size());
  set_->file().give_back_space();
  set_->remove_tape();
}

Result<void> TapeImpl::append(std::span<const std::byte> bytes) {
  std::optional<os::NoCancellation> no_cancellation;
  if (reading_ || bytes.size() >= rest_.size()) {
    no_cancellation.emplace();
    if (auto prepared = prepare_to_append(bytes.size()); !prepared) return prepared;
  }
  size_bytes_ += bytes.size();
  while (!bytes.empty()) {
    if (!in_hand_) begin_block();
    const std::size_t count = std::min(bytes.size(), rest_.size());
    std::memcpy(rest_.data(), bytes.data(), count);
    bytes = bytes.subspan(count);
    rest_ = rest_.subspan(count);
    if (rest_.empty()) end_block();
  }
  return {};
}

// All that can fail comes first, so that a failure appends nothing.
Result<void> TapeImpl::prepare_to_append(std::uint64_t bytes) {
  constexpr const char* operation = "append";
  if (reading_) {
    return explained(Errc::invalid_argument, operation, "cannot append to a tape that was rewound");
  }
  if (const IoError io_error = write_error())
    return set_->file().error(io_error.code(), "write a tape");
  if (bytes == 0) return {};
  if (auto claimed = claim_memory(operation); !claimed) return claimed;

  const os::Lock lock(mutex_);
  writes_.prepare();
  if (blocks_for(size_bytes_ + bytes) <= map_.size()) return {};
  const std::uint64_t needed = blocks_for(size_bytes_ + bytes) - map_.size();
  Result<void> allocated =
      set_->file().allocate(map_, needed, std::max<std::uint64_t>(needed, prealloc_blocks_));
  prealloc_blocks_ = std::min(2 * prealloc_blocks_, set_->options().prealloc_limit_blocks);
  return allocated;
}

void TapeImpl::begin_block() {
  const BufferId buffer = set_->buffers().take(set_->io());
  in_hand_ = buffer;
  rest_ = set_->buffers().bytes_of(buffer).subspan(block_header_bytes);
}

void TapeImpl::end_block() {
  if (!in_hand_) return;
  const auto length = static_cast<std::uint32_t>(payload_bytes_ - rest_.size());
  std::memcpy(&set_->buffers().bytes_of(*in_hand_)[length_offset], &length, sizeof length);
  const os::Lock lock(mutex_);
  writes_.add(*in_hand_);
  in_hand_.reset();
  rest_ = {};
}

// The disk would stand still after each tape's last direct writes, so the first read waits for them
// instead. Without reserved space they may well fail, which the caller should learn here.
Result<void> TapeImpl::end_writing() {
  end_block();
  {
    const os::Lock lock(mutex_);
    const bool waits = !target_.file.direct || !target_.file.reserve_space;
    writes_.submit(waits ? Batch::Then::wait : Batch::Then::carry_on);
    if (waits) writes_.finish();
  }
  release_memory();
  if (const IoError io_error = write_error())
    return set_->file().error(io_error.code(), "write a tape");
  set_->file().free(map_, blocks_for(size_bytes_), map_.size());
  return {};
}

Result<void> TapeImpl::rewind(TapeReading how) {
  const os::NoCancellation no_cancellation;
  if (freed_blocks_ > 0) {
    return explained(Errc::invalid_argument, "rewind",
                     "cannot rewind a tape that was read once: use TapeReading::many_times");
  }
  if (!reading_) {
    if (auto ended = end_writing(); !ended) return ended;
  }
  release_memory();
  reading_ = how;
  position_ = 0;
  is_near_end_ = false;
  if (size_bytes_ > 0) set_->buffers().line_up(*this);
  return {};
}

Result<std::size_t> TapeImpl::read(std::span<std::byte> into) {
  if (!reading_) {
    return explained(Errc::invalid_argument, "read", "cannot read a tape before it is rewound");
  }
  into = into.first(std::min(into.size(), size_bytes_ - position_));
  std::optional<os::NoCancellation> no_cancellation;
  if (into.size() >= rest_.size()) no_cancellation.emplace();  // It will let go of the block.
  for (std::span<std::byte> unfilled = into; !unfilled.empty();) {
    if (rest_.empty()) {
      if (auto loaded = load_block(); !loaded) return loaded.error();
    }
    const std::size_t count = std::min(unfilled.size(), rest_.size());
    std::memcpy(unfilled.data(), rest_.data(), count);
    unfilled = unfilled.subspan(count);
    rest_ = rest_.subspan(count);
    position_ += count;
    if (position_ == size_bytes_) release_memory();
  }
  return into.size();
}

Result<void> TapeImpl::load_block() {
  constexpr const char* operation = "read a tape";
  if (auto claimed = claim_memory(operation); !claimed) return claimed;
  release_block();
  const TapeIndex index = position_ / payload_bytes_;
  os::Lock lock(mutex_);
  writes_.finish();
  if (const IoError io_error = write_error())
    return set_->file().error(io_error.code(), "write a tape");
  const BufferId buffer = reads_.take(index, blocks_for(size_bytes_));
  in_hand_ = buffer;

  const std::span<std::byte> block = set_->buffers().bytes_of(buffer);
  std::uint32_t length = 0;
  std::memcpy(&length, &block[length_offset], sizeof length);
  IoError io_error = set_->buffers().io_error_of(buffer);
  if (!io_error && length != std::min<std::uint64_t>(payload_bytes_, size_bytes_ - position_)) {
    io_error = Errc::corrupt_page;
  }
  if (io_error) {
    reads_.keep_at_most(0);
    return set_->file().error(io_error.code(), operation, map_.run_from(index).first);
  }
  rest_ = block.subspan(block_header_bytes, length);
  if (reading_ == TapeReading::once) set_->file().free(map_, index, freed_blocks_ = index + 1);
  const bool has_read_all = index + 1 + reads_.held() == blocks_for(size_bytes_);
  lock.unlock();
  look_past_this_tape(index, has_read_all);
  return {};
}

// Near its end, a tape's look-ahead goes on in the next ones. A tape that begins beside others is
// likely to be part of a merge, which will begin about as many again.
void TapeImpl::look_past_this_tape(TapeIndex index, bool has_read_all) {
  if (is_near_end_ || (index > 0 && !has_read_all)) return;
  TapeBuffers& buffers = set_->buffers();
  const std::uint64_t most = set_->depth_blocks();
  const std::uint64_t ahead =
      std::min<std::uint64_t>(buffers.count() / (buffers.in_use() + 1) / 2, most);
  const TapeIndex end = blocks_for(size_bytes_);
  is_near_end_ = has_read_all && end - index <= ahead;
  if (is_near_end_) buffers.read_early(*this, ahead, std::min(ahead, end));
  if (const std::uint64_t each = set_->first_window(); index == 0)
    buffers.read_early(*this, std::min((buffers.in_use() - 1) * each, most), each);
}

std::uint64_t TapeImpl::read_early(std::uint64_t blocks) noexcept {
  const os::Lock lock(mutex_);
  writes_.finish();
  try {
    if (!write_error()) reads_.fill(0, blocks_for(size_bytes_), blocks);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): they are read in their turn.
  }
  return reads_.held();
}

Result<void> TapeImpl::claim_memory(const char* operation) {
  has_share_ = has_share_ || set_->buffers().join(*this);
  if (has_share_) return {};
  return explained(Errc::budget_too_small, operation, "memory_bytes is ",
                   set_->options().memory_bytes, ", which is enough for ", set_->buffers().count(),
                   " tapes in use at once, at ", target_.page_bytes,
                   " bytes each: raise it, lower block_bytes, or rewind a tape");
}

void TapeImpl::release_block() {
  if (in_hand_) set_->buffers().give(*in_hand_);
  in_hand_.reset();
  rest_ = {};
}

void TapeImpl::release_memory() {
  has_share_ = false;
  release_block();
  {
    const os::Lock lock(mutex_);
    writes_.abandon();
  }
  set_->buffers().leave(*this);
}

void TapeImpl::keep_at_most(std::uint32_t count) {
  const os::Lock lock(mutex_);
  writes_.keep_at_most(count);
  reads_.keep_at_most(count);
}

}  // namespace pageio::detail
