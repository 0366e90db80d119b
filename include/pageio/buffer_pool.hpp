// The buffer pool: a cache of pages from many files, shared by many threads.
#pragma once

#include <pageio/file.hpp>
#include <pageio/io_options.hpp>
#include <pageio/read_stream.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace pageio {

inline constexpr std::size_t min_page_bytes = std::size_t{1} << 10;
inline constexpr std::size_t max_page_bytes = std::size_t{64} << 10;
inline constexpr std::size_t min_pool_pages = 16;

struct PoolOptions {
  std::size_t pool_bytes = std::size_t{128} << 20;  // At least min_pool_pages pages.
  std::size_t page_bytes = 8192;  // A power of two from min_page_bytes to max_page_bytes.
  IoOptions io{};
  bool prefault = false;   // Takes all the memory at `open`, not at each frame's first use.
  bool huge_pages = true;  // Uses them where the system gives them.
};

// What a pool is really using.
struct EffectiveSettings {
  Method method = Method::sync;
  std::uint32_t io_workers = 0;  // Running now.
  bool worker_threads = false;
  bool huge_pages = false;
  std::string reason{};  // Why anything that was preferred is not in use; else empty.
};

// The machine's memory, or the limit of this process's cgroup if that is lower.
std::uint64_t usable_memory_bytes();

namespace detail {
class Pool;
}

// Move-only. Its members are thread-safe, and each that returns a Result can also fail with
// `closed` and `wrong_process`. A pool, its files, streams and pins may be destroyed in any order.
//
// A forked child cannot use its parent's pool: the pages are not mapped there, the descriptors are
// closed, calls give `wrong_process`, and destructors do nothing.
class BufferPool {
 public:
  // Fails with: invalid_argument, out_of_memory, method_unavailable, or an errno.
  static Result<BufferPool> open(const PoolOptions& options = {});

  BufferPool() noexcept = default;  // A pool that is closed.
  BufferPool(BufferPool&& other) noexcept = default;
  BufferPool& operator=(BufferPool&& other) noexcept;

  // Closes the pool WITHOUT WRITING: dirty pages are dropped, as in a crash. Call `close` first.
  // Waits for the requests in flight. Pins and guards stay valid.
  ~BufferPool();

  // Waits up to a second for another writer's lock. Fails with: invalid_argument, not_a_file,
  // already_open, locked, direct_io_unsupported, or an errno.
  Result<File> open_file(const std::filesystem::path& path, const FileOptions& options = {}) const;

  // Streams over many files: each item names one of this pool's. A list is copied.
  // Fails with: invalid_argument.
  Result<ReadStream> stream(std::span<const StreamItem> items,
                            const StreamOptions& options = {}) const;
  Result<ReadStream> stream(BlockCallback callback, const StreamOptions& options = {}) const;

  // Makes durable every page dirtied, and every file created or extended, before the call. Blocks
  // on I/O and on other threads' exclusive latches, so hold no latch that they might wait for.
  // Fails with: page_held, sync_failed, or the errno of a write or a sync.
  Result<void> checkpoint() const;

  // Changes IoOptions::io_workers of a running pool. Workers start and end in the background.
  // Fails with: invalid_argument, also if the method has no workers.
  Result<void> set_io_workers(std::optional<std::uint32_t> count) const;

  // Closes every file as File::close does, with the same errors, then ends the workers and frees
  // the memory. If a file stays open, so does the pool.
  Result<void> close();

  [[nodiscard]] std::size_t page_bytes() const noexcept;
  [[nodiscard]] std::size_t frame_count() const noexcept;
  [[nodiscard]] EffectiveSettings effective() const;
  [[nodiscard]] PoolStats stats() const;

 private:
  std::shared_ptr<detail::Pool> pool_;
};

}  // namespace pageio
