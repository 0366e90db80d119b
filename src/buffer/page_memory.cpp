#include "buffer/page_memory.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "os/limits.hpp"

namespace pageio {

std::uint64_t usable_memory_bytes() { return os::usable_memory_bytes(); }
std::size_t system_huge_page_bytes() noexcept { return os::huge_page_bytes(); }

namespace detail {
namespace {

constexpr const char* open_pool = "open the pool";

// A bound on the descriptors, tables and queues.
constexpr std::uint64_t bookkeeping_bytes_per_frame = 176;

// The scratch space starts at a multiple of this, which aligns it for pages of any size.
constexpr std::size_t scratch_alignment_bytes = std::size_t{2} << 20;
constexpr std::size_t scratch_bytes =
    PageMemory::gap_bytes + (PageMemory::write_buffer_count * PageMemory::write_buffer_bytes);

std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

// The kernel grants shared memory that it cannot back, and kills the process that touches it.
Result<void> check_fits(std::uint64_t frames, std::uint64_t page_bytes) {
  constexpr std::uint64_t fixed_bytes = scratch_alignment_bytes + scratch_bytes;
  const std::uint64_t usable = usable_memory_bytes();
  const std::uint64_t for_frames = usable - std::min(usable, fixed_bytes);
  if (frames <= for_frames / (page_bytes + bookkeeping_bytes_per_frame)) return {};
  return explained(
      Errc::out_of_memory, open_pool, "a pool of ", (frames * page_bytes) >> 20,
      " MiB, its bookkeeping and up to ", fixed_bytes >> 20, " MiB of buffers exceed ",
      usable < os::physical_memory_bytes() ? "the cgroup's memory limit" : "this machine's memory",
      " of ", usable >> 20, " MiB: use a smaller pool");
}

}  // namespace

Result<std::unique_ptr<PageMemory>> PageMemory::create(const PoolOptions& options) {
  const std::size_t frames = options.pool_bytes / options.page_bytes;
  if (auto fits = check_fits(frames, options.page_bytes); !fits) return fits.error();
  const std::size_t frame_bytes = frames * options.page_bytes;
  const std::size_t gap_offset = round_up(frame_bytes, scratch_alignment_bytes);
  auto shared = os::SharedMemory::create("pageio-pool", gap_offset + scratch_bytes);
  if (!shared) return shared.error();

  auto memory = std::make_unique<PageMemory>(*std::move(shared), gap_offset);
  if (options.frames_in_core_dumps) os::include_in_core_dumps(memory->bytes());
  if (options.huge_pages && frame_bytes >= memory->huge_page_bytes_) memory->start_huge_pages();
  if (options.prefault) {
    memory->prepare_up_to(memory->write_buffer_offset(0));
    if (const int error = os::populate(memory->bytes().first(memory->write_buffer_offset(0)))) {
      return system_error(error, "prefault the pool");
    }
  }
  return memory;
}

void PageMemory::start_huge_pages() {
  const int error = os::make_huge_page(bytes().first(huge_page_bytes_));
  huge_pages_ = error == 0;
  prepared_bytes_ = huge_page_bytes_;
  if (!huge_pages_) {
    why_no_huge_pages_ = text("no huge pages (MADV_COLLAPSE: ", errno_code(error).message(),
                              "; it needs Linux 6.1, transparent huge pages and free memory)");
  }
}

// If it fails, or the memory ends within it, small pages will do.
void PageMemory::try_huge_page_at(std::size_t offset) const {
  if (offset + huge_page_bytes_ > bytes().size()) return;
  os::make_huge_page(bytes().subspan(offset, huge_page_bytes_));
}

void PageMemory::prepare_up_to(std::uint64_t offset) {
  if (!huge_pages_) return;
  const std::size_t end = std::min(offset + huge_page_bytes_, write_buffer_offset(0));
  std::size_t next = prepared_bytes_.load(std::memory_order_relaxed);
  while (next < end) {
    if (!prepared_bytes_.compare_exchange_weak(next, next + huge_page_bytes_)) continue;
    try_huge_page_at(next);
    next += huge_page_bytes_;
  }
}

void PageMemory::prepare_write_buffers() {
  if (!huge_pages_ || write_buffers_prepared_.exchange(true)) return;
  const std::size_t first = round_up(write_buffer_offset(0), huge_page_bytes_);
  for (std::size_t at = first; at < bytes().size(); at += huge_page_bytes_) try_huge_page_at(at);
}

void PageMemory::close(bool keep_pages) {
  if (!keep_pages) memory_.free_pages();
  memory_.descriptor = {};
}

}  // namespace detail
}  // namespace pageio
