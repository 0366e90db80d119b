#include "pool/page_memory.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "os/limits.hpp"

namespace pageio {

std::uint64_t usable_memory_bytes() { return os::usable_memory_bytes(); }

namespace detail {
namespace {

constexpr const char* open_pool = "open the pool";

// A bound on the descriptors, tables and queues.
constexpr std::uint64_t bookkeeping_bytes_per_frame = 160;

// The kernel grants shared memory that it cannot back, and kills the process that touches it.
Result<void> check_fits(std::uint64_t frames, std::uint64_t page_bytes) {
  const std::uint64_t usable = usable_memory_bytes();
  if (frames <= usable / (page_bytes + bookkeeping_bytes_per_frame)) return {};
  return explained(
      Errc::out_of_memory, open_pool, "a pool of ", (frames * page_bytes) >> 20,
      " MiB and its bookkeeping exceed ",
      usable < os::physical_memory_bytes() ? "the cgroup's memory limit" : "this machine's memory",
      " of ", usable >> 20, " MiB: use a smaller pool");
}

}  // namespace

Result<std::unique_ptr<PageMemory>> PageMemory::create(const PoolOptions& options) {
  const std::size_t frames = options.pool_bytes / options.page_bytes;
  if (auto fits = check_fits(frames, options.page_bytes); !fits) return fits.error();
  const std::size_t frame_bytes = frames * options.page_bytes;
  const std::size_t gap_offset =
      (frame_bytes + os::huge_page_bytes - 1) / os::huge_page_bytes * os::huge_page_bytes;
  auto shared =
      os::SharedMemory::create("pageio-pool", gap_offset + gap_bytes + (lane_count * lane_bytes));
  if (!shared) return shared.error();

  auto memory = std::make_unique<PageMemory>(*std::move(shared), gap_offset);
  if (options.huge_pages && frame_bytes >= os::huge_page_bytes) memory->start_huge_pages();
  if (options.prefault) {
    memory->prepare_up_to(memory->lane_offset(0));
    if (const int error = os::populate(memory->bytes().first(memory->lane_offset(0)))) {
      return system_error(error, "prefault the pool");
    }
  }
  return memory;
}

void PageMemory::start_huge_pages() {
  const int error = os::make_huge_page(bytes().first(os::huge_page_bytes));
  huge_pages_ = error == 0;
  prepared_bytes_ = os::huge_page_bytes;
  if (!huge_pages_) {
    why_no_huge_pages_ = text("no huge pages (MADV_COLLAPSE: ", errno_code(error).message(),
                              "; it needs Linux 6.1, transparent huge pages and free memory)");
  }
}

void PageMemory::prepare_up_to(std::uint64_t offset) {
  if (!huge_pages_) return;
  const std::size_t end = std::min(offset + os::huge_page_bytes, lane_offset(0));
  std::size_t next = prepared_bytes_.load(std::memory_order_relaxed);
  while (next < end) {
    if (!prepared_bytes_.compare_exchange_weak(next, next + os::huge_page_bytes)) continue;
    os::make_huge_page(bytes().subspan(next, os::huge_page_bytes));  // Else small pages will do.
    next += os::huge_page_bytes;
  }
}

void PageMemory::prepare_lanes() {
  if (!huge_pages_ || lanes_prepared_.exchange(true)) return;
  for (std::size_t at = lane_offset(0); at < bytes().size(); at += os::huge_page_bytes) {
    os::make_huge_page(bytes().subspan(at, os::huge_page_bytes));
  }
}

void PageMemory::close(bool keep_pages) {
  memory_.descriptor = {};
  if (!keep_pages) os::give_back(bytes());
}

}  // namespace detail
}  // namespace pageio
