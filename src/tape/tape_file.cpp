#include "tape/tape_file.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "os/file.hpp"
#include "os/file_io.hpp"

namespace pageio::detail {
namespace {

// The file takes a little more than it needs, so that it seldom has to grow.
constexpr std::uint64_t growth_divisor = 64;

// Growing waits for the direct writes in flight, and the disk then stands still.
constexpr std::uint64_t most_direct_growth_bytes = std::uint64_t{64} << 20;

// The file keeps this much, so that small spills in a row do not resize it each time.
constexpr std::uint64_t kept_bytes = std::uint64_t{8} << 20;

}  // namespace

TapeFile::TapeFile(Io& io, const TapeSetOptions& options)
    : io_(io),
      options_(options),
      target_{.file = {.id = 1, .direct = options.direct, .reserve_space = options.reserve_space},
              .page_bytes = static_cast<std::uint32_t>(options.block_bytes)} {}

TapeFile::~TapeFile() {
  if (descriptor_) io_.detach(target_.file);
}

Result<void> TapeFile::open() {
  auto descriptor = os::open_unnamed_file(options_.directory);
  if (!descriptor) return descriptor.error();
  target_.file.descriptor = descriptor->get();
  const auto alignment =
      os::set_up_io(descriptor->get(), options_.directory, options_.direct, target_.page_bytes);
  if (!alignment) return alignment.error();
  target_.alignment_bytes = *alignment;
  os::FileStatus status;
  os::read_status(descriptor->get(), status);
  io_.set_device(target_, status.identity.first);
  Result<void> attached = io_.attach(target_.file, options_.directory);
  if (attached) descriptor_ = *std::move(descriptor);
  return attached;
}

Result<void> TapeFile::allocate(BlockMap& map, std::uint64_t needed, std::uint64_t wanted) {
  const os::Lock lock(mutex_);
  if (blocks_.free_count() < wanted) {
    const std::uint64_t used = blocks_.size() - blocks_.free_count();
    const std::uint64_t cap_bytes =
        options_.max_file_bytes.value_or(std::numeric_limits<std::uint64_t>::max());
    const std::uint64_t cap = cap_bytes / target_.page_bytes;
    if (used + needed > cap) {
      return error(Errc::size_cap_reached, "append", {},
                   text("the tapes need more than their cap of ", cap_bytes,
                        " bytes: raise max_file_bytes, or free a tape"));
    }
    wanted = std::clamp((cap - used) / 16, needed, wanted);  // Near the cap, leave some for others.
    std::uint64_t ahead = used / growth_divisor;
    if (options_.direct) {
      const std::uint64_t spare = os::spare_disk_bytes(descriptor_.get());
      ahead = std::max(
          ahead, std::min(used, std::min(spare, most_direct_growth_bytes) / target_.page_bytes));
    }
    if (!grow_to(std::min(used + wanted + ahead, cap))) {
      if (auto grown = grow_to(used + needed); !grown) return grown;
    }
  }
  for (wanted = std::min(wanted, blocks_.free_count()); wanted > 0; --wanted) {
    map.make_room();
    map.push_back(blocks_.take());
  }
  return {};
}

Result<void> TapeFile::grow_to(std::uint64_t blocks) {
  if (blocks <= blocks_.size()) return {};
  const IoError io_error = io_.run(IoOperation::resize, target_, blocks * target_.page_bytes);
  if (io_error) return error(io_error.code(), "extend the tapes' file");
  blocks_.grow_to(blocks);
  peak_blocks_ = std::max(peak_blocks_, blocks);
  return {};
}

void TapeFile::free(const BlockMap& map, TapeIndex first, TapeIndex end) noexcept {
  const os::Lock lock(mutex_);
  for (TapeIndex index = first; index < end; ++index) blocks_.give(map.run_from(index).first);
}

void TapeFile::give_back_space() noexcept {
  const os::Lock lock(mutex_);
  if (blocks_.free_count() < blocks_.size() / 2) return;
  const std::uint64_t kept = std::max(blocks_.end_of_taken(), kept_bytes / target_.page_bytes);
  if (kept > blocks_.size() / 2) return;
  // If it fails, the file may stay longer than we know, which the next resize mends.
  io_.run(IoOperation::resize, target_, kept * target_.page_bytes);
  blocks_.shrink_to(kept);
}

void TapeFile::add_to(TapeSetStats& stats) const {
  const os::Lock lock(mutex_);
  stats.file_peak_bytes = peak_blocks_ * target_.page_bytes;
  stats.file_now_bytes = blocks_.size() * target_.page_bytes;
  stats.used_bytes = (blocks_.size() - blocks_.free_count()) * target_.page_bytes;
}

Error TapeFile::error(std::error_code code, const char* operation, std::optional<BlockNumber> block,
                      std::string detail) const {
  return io_.explain(code, {.operation = operation,
                            .path = options_.directory,
                            .block = block,
                            .detail = std::move(detail)});
}

}  // namespace pageio::detail
