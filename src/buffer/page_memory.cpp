#include "buffer/page_memory.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "file/double_write/context.hpp"
#include "os/limits.hpp"

namespace pageio {

std::uint64_t usable_memory_bytes() { return os::usable_memory_bytes(); }
std::size_t system_huge_page_bytes() noexcept { return os::huge_page_bytes(); }

namespace detail {
namespace {

// A bound on the descriptors, tables and queues.
constexpr std::uint64_t bookkeeping_bytes_per_frame = 216;

// The scratch space starts at a multiple of this, which aligns it for pages of any size.
constexpr std::size_t scratch_alignment_bytes = std::size_t{2} << 20;

std::size_t scratch_bytes(std::uint64_t frame_bytes) {
  return PageMemory::gap_bytes + (PageMemory::batches_for(frame_bytes) * PageMemory::batch_bytes) +
         (double_write::Context::scratch_count * double_write::Context::scratch_bytes);
}

std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

}  // namespace

// The kernel grants shared memory that it cannot back, and kills the process that touches it.
Result<void> PageMemory::check_fits(std::uint64_t frames, std::uint64_t page_bytes,
                                    const char* operation) {
  const std::uint64_t fixed_bytes = scratch_alignment_bytes + scratch_bytes(frames * page_bytes);
  const std::uint64_t usable = usable_memory_bytes();
  const std::uint64_t for_frames = usable - std::min(usable, fixed_bytes);
  const std::uint64_t sums_bytes = 4 * PageVersion::words_for(page_bytes);
  if (frames <= for_frames / (page_bytes + bookkeeping_bytes_per_frame + sums_bytes)) return {};
  return explained(
      Errc::out_of_memory, operation, "a pool of ", (frames * page_bytes) >> 20,
      " MiB, its bookkeeping and up to ", fixed_bytes >> 20, " MiB of buffers exceed ",
      usable < os::physical_memory_bytes() ? "the cgroup's memory limit" : "this machine's memory",
      " of ", usable >> 20, " MiB: use a smaller pool");
}

Result<std::unique_ptr<PageMemory>> PageMemory::create(const PoolOptions& options) {
  const std::size_t frames = options.pool_bytes / options.page_bytes;
  if (auto fits = check_fits(frames, options.page_bytes, "open the pool"); !fits)
    return fits.error();
  const std::size_t frame_bytes = frames * options.page_bytes;
  const std::size_t most_bytes = std::max(frame_bytes, options.max_pool_bytes);
  const std::size_t gap_offset = round_up(most_bytes, scratch_alignment_bytes);
  auto shared = os::SharedMemory::create("pageio-pool", gap_offset + scratch_bytes(frame_bytes));
  if (!shared) return shared.error();

  auto memory = std::make_unique<PageMemory>(
      *std::move(shared), gap_offset, batches_for(frame_bytes), options.prefault,
      options.huge_pages && most_bytes >= os::huge_page_bytes());
  if (options.frames_in_core_dumps) os::include_in_core_dumps(memory->bytes());
  Result<void> ready = memory->grow_to(frame_bytes);
  if (ready && options.prefault) {
    memory->try_huge_pages_in(gap_offset, gap_offset + gap_bytes);
    ready = memory->populate(gap_offset, gap_offset + gap_bytes);
  }
  if (!ready) return ready.error();
  return memory;
}

Result<void> PageMemory::grow_to(std::size_t frame_bytes) {
  const std::size_t old_bytes = frame_bytes_.exchange(frame_bytes);
  if (!prefault_) return {};
  prepare_up_to(frame_bytes);
  return populate(old_bytes, frame_bytes);
}

// Only whole huge pages go, since freeing a part would split one.
void PageMemory::shrink_to(std::size_t frame_bytes, bool release) {
  const std::size_t unit = huge_pages_ ? huge_page_bytes_ : os::system_page_bytes();
  const std::size_t first = round_up(frame_bytes, unit);
  const std::size_t end = std::min(round_up(frame_bytes_.exchange(frame_bytes), unit), gap_offset_);
  if (!release) return;
  os::lower_to(prepared_bytes_, first);
  if (first < end) memory_.punch_hole(first, end - first);
}

Result<void> PageMemory::populate(std::size_t offset, std::size_t end) const {
  offset -= offset % os::system_page_bytes();
  const int error = os::populate(bytes().subspan(offset, end - offset));
  return error != 0 ? system_error(error, "prefault the pool") : Result<void>();
}

void PageMemory::describe_in(EffectiveSettings& settings) {
  settings.huge_pages = has_passed_trial_;
  if (!wants_huge_pages_ || settings.huge_pages) return;
  const auto trial = os::SharedMemory::create("pageio-trial", huge_page_bytes_);
  const int error = trial ? os::make_huge_page(trial->mapping.bytes()) : ENOMEM;
  has_passed_trial_ = settings.huge_pages = error == 0;
  if (error == 0) return;
  settings.reason += text(settings.reason.empty() ? "" : "; ",
                          "no huge pages (MADV_COLLAPSE: ", errno_code(error).message(),
                          "; it needs Linux 6.1, transparent huge pages and free memory)");
}

// For those that begin in the range. If one fails, or the memory ends within it, small pages will
// do.
void PageMemory::try_huge_pages_in(std::size_t offset, std::size_t end) const {
  if (!huge_pages_) return;
  for (std::size_t at = round_up(offset, huge_page_bytes_);
       at < end && at + huge_page_bytes_ <= bytes().size(); at += huge_page_bytes_) {
    os::make_huge_page(bytes().subspan(at, huge_page_bytes_));
  }
}

void PageMemory::prepare_up_to(std::uint64_t offset) {
  if (!huge_pages_) return;
  std::size_t next = prepared_bytes_.load();
  // A shrink may lower both meanwhile, and what it has freed must stay so.
  while (next < std::min(offset + huge_page_bytes_, frame_bytes_.load())) {
    if (!prepared_bytes_.compare_exchange_weak(next, next + huge_page_bytes_)) continue;
    try_huge_pages_in(next, next + huge_page_bytes_);
    next += huge_page_bytes_;
  }
}

void PageMemory::prepare_staging() {
  if (!huge_pages_ || is_staging_prepared_ || is_staging_prepared_.exchange(true)) return;
  try_huge_pages_in(staging_offset(), staging_offset() + (usual_batches * batch_bytes));
}

void PageMemory::close(bool keep_pages) {
  if (!keep_pages) memory_.free_pages();
  memory_.descriptor = {};
}

}  // namespace detail
}  // namespace pageio
