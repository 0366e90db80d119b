// Keeps the pool in step with a file that it only reads, and that somebody else changes.
//
// A read that began before the change could bring the old bytes in after it. But a page has its
// frame before its read begins, so such a read is found, and waited for.
#include <algorithm>
#include <limits>

#include "base/errors.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {
namespace {

Result<void> check_is_only_read(const OpenFile& file, const char* operation) {
  if (auto open = file.check_open(operation); !open || !file.writable) return open;
  return file.error(Errc::invalid_argument, operation, {},
                    "the pool may write this file itself: open it with OpenMode::read_only");
}

void update_if_present(Pool& pool, const OpenFile& file, BlockNumber block, std::size_t start,
                       std::span<const std::byte> bytes) {
  FrameStore& store = pool.store();
  while (Frame* frame = store.find(file, block)) {
    if (store.try_pin(*frame, file, block, 0, 0, Hold::pin, /*is_new_visit=*/false)) {
      const Pin unpin(store.reference(*frame, block));
      if (frame->word().has_any(state::reading)) pool.io().wait(frame->wait_ref);
      if (frame->word().has_any(state::valid) && try_latch(*frame, Hold::exclusive)) {
        std::ranges::copy(bytes, store.bytes_of(*frame).subspan(start).begin());
        disown_latch(*frame);
        store.waiters().unlatch(*frame, Hold::exclusive);
        return;
      }
    }
    pool.pages_of(file).drop(block, block + 1);
  }
}

}  // namespace

Result<void> note_write(Pool& pool, OpenFile& file, std::uint64_t offset,
                        std::span<const std::byte> bytes) {
  constexpr const char* operation = "note a write";
  if (auto possible = check_is_only_read(file, operation); !possible) return possible;
  if (offset > std::uint64_t{std::numeric_limits<std::int64_t>::max()} - bytes.size())
    return file.error(errno_code(EFBIG), operation);
  if (!bytes.empty() && offset + bytes.size() > file.size_bytes()) {
    const os::Lock lock(file.resize_mutex);
    file.set_size(std::max(file.size_bytes(), offset + bytes.size()));
  }
  const std::size_t page_bytes = pool.store().page_bytes();
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), page_bytes - (offset % page_bytes));
    update_if_present(pool, file, offset / page_bytes, offset % page_bytes, bytes.first(size));
    bytes = bytes.subspan(size);
    offset += size;
  }
  return {};
}

Result<void> refresh(Pool& pool, OpenFile& file, BlockNumber first) {
  constexpr const char* operation = "refresh";
  if (auto possible = check_is_only_read(file, operation); !possible) return possible;
  const os::Lock lock(file.resize_mutex);
  if (file.is_closed()) return file.error(Errc::closed, operation);
  const auto status = os::file_status(file.target().file.descriptor, file.path());
  if (!status) return status.error();
  file.set_size(status->bytes);
  pool.io().cancel_reads_of(file.id);
  pool.io().finish_transfers_of(file.id);
  // The pages that this leaves are being read from the file as it is now.
  pool.pages_of(file).drop(std::min(first, file.block_count.load()), no_end);
  return {};
}

}  // namespace pageio::detail
