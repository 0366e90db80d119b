// The interface behind which sync, worker and io_uring stand, and your own method can.
//
// A method only moves bytes. Merging, retries, verification, statistics and the waiting of many
// threads for one page happen above it.
#pragma once

#include <pageio/checksum.hpp>
#include <pageio/io_options.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace pageio {

// No request has more pages, or more segments, than this.
inline constexpr std::uint32_t max_request_pages = 128;

// Bit i stands for the ith page of a request.
using PageSet = std::bitset<max_request_pages>;

// What a method is given at its start. Copy what you need: the structure lasts only for that call,
// and the memory and descriptor that it names last until `shutdown` returns.
struct MethodContext {
  std::span<std::byte> memory{};   // Every segment lies in here.
  int memory_descriptor = -1;      // The same memory as a memfd, for other processes to map.
  std::uint32_t max_requests = 0;  // The bound on `RequestId::slot`.

  // Says that completions are ready. The pool calls `poll` before it returns, until that leaves
  // room unused. Call it from a thread of your own or from `watch`, while you hold no lock. It is
  // empty if nobody listens.
  std::function<void()> announce{};
};

// An open file or directory. The pool owns the descriptor.
struct IoFile {
  std::uint64_t id = 0;  // Never reused within a pool.
  int descriptor = -1;
  bool direct = false;
  bool reserve_space = true;       // A hint: if false, a resize need not reserve disk space.
  bool writes_atomically = false;  // Each write is of one page, and must not be torn.
};

struct RequestId {
  std::uint32_t slot = 0;    // Unique among the requests in flight, so it can index an array.
  std::uint32_t serial = 0;  // Tells a request from earlier ones in its slot.

  friend bool operator==(RequestId, RequestId) = default;
};

// A piece of `MethodContext::memory`.
struct IoSegment {
  std::uint64_t offset = 0;  // In bytes.
  std::uint64_t bytes = 0;
};

// For a read, the pages that must be verified: a method may do that, or ignore it. For a write, the
// pages to stamp first: there are none unless the method's `stamps_pages` says so.
struct PageChecks {
  Checksum checksum{};
  BlockNumber first_block = 0;  // What the checksum calls the request's first page.
  std::uint32_t page_bytes = 0;
  PageSet pages{};
};

struct IoRequest {
  RequestId id{};
  IoOperation operation = IoOperation::read;
  bool awaited = false;  // A hint: the submitter will do nothing but wait for it.
  IoFile file{};
  std::uint64_t offset = 0;               // In the file, in bytes.
  std::uint64_t bytes = 0;                // The sum of the segments.
  std::span<const IoSegment> segments{};  // Valid until the completion is handed over.
  PageChecks checks{};
  // A hint: this read continues a long run of reads, each of which began where the last one ended,
  // and the kernel's read-ahead can keep up with it.
  bool sequential = false;
  // A hint, for a sync: the size has not changed since the last one, so fdatasync is enough.
  bool data_only = false;
  bool is_demand = false;  // A hint: a caller needs this page now, and it is no look-ahead.
};

// A short transfer is no error: the rest is requested again, as is a request that ends in EINTR,
// EAGAIN (after a pause) or ECANCELED. A read of 0 bytes means the end of the file.
struct IoCompletion {
  RequestId id{};
  int error = 0;  // An errno, or 0. ECHILD reaches the caller as Errc::worker_failed.
  std::uint64_t bytes = 0;
  bool offloaded = false;     // A worker did it. For statistics.
  bool missed_cache = false;  // A buffered read is known to have gone to the device.
  PageSet checked{};          // The method verified these. A wrapper that alters bytes clears it.
  PageSet damaged{};          // Those of `checked` that failed.
};

// What a pool cannot find out about a method by itself.
struct MethodTraits {
  // The file that was attached holds the pages, and has the size that was asked for. Set it to
  // false if they lie elsewhere or in another form. The pool then does not watch that file's size.
  bool keeps_pages_in_file = true;

  // Writes end although no thread waits for them, and `watch` accepts them. A thread that needs a
  // frame then does not wait for another file's write while it has any other choice.
  bool completes_without_wait = false;

  // A sync runs in the thread that waits for it, and the pool should use threads of its own so that
  // a checkpoint's syncs run at once. Otherwise it waits for one after another.
  bool needs_threads_to_overlap_syncs = false;

  // Requests queue up at the file's device. The pool then times the demand reads, and holds bulk
  // work back while they wait behind it.
  bool has_device_queue = false;
};

// Any thread may call any member, concurrently, except as noted. None may throw.
//
// Each submitted request that `cancel` does not give back gets exactly one completion, from `poll`
// or `wait`, on whichever thread calls: it must not depend on the submitting thread, which may
// block or exit. After that the method must never touch the request's memory again.
class PAGEIO_API IoMethod {
 public:
  IoMethod() = default;
  IoMethod(const IoMethod&) = delete;
  IoMethod& operator=(const IoMethod&) = delete;
  virtual ~IoMethod() = default;

  // These bracket a file's requests, and may block. None is in flight at `detach`. An error from
  // `attach` fails the call that opens the file.
  virtual Result<void> attach(const IoFile& /*file*/, const std::filesystem::path& /*path*/) {
    return {};
  }
  virtual void detach(const IoFile& /*file*/) {}

  // Takes the requests, without waiting for the device. A failure is reported as a completion.
  virtual void submit(std::span<const IoRequest> requests) = 0;

  // Hands over completions that are ready, and returns their number. Does not block.
  virtual std::size_t poll(std::span<IoCompletion> out) = 0;

  // Blocks until it can hand over the completion of `id`, or of other requests, and returns their
  // number. Returns 0 if, and only if, another call has handed over or will hand over that of `id`.
  virtual std::size_t wait(RequestId id, std::span<IoCompletion> out) = 0;

  // Somebody wants this read or write to end, and no thread may be waiting for it. Return true if
  // it ends by itself and you then call MethodContext::announce, or if it has been handed over
  // already. Otherwise the pool has a thread call `wait`. Does not block.
  virtual bool watch(RequestId /*id*/) { return false; }

  // A hint that nobody wants this read any more. Does not block. A method that has not begun it may
  // give it back and return true: it then gets no completion, and `wait` returns 0 for it. The read
  // may have been completed already.
  virtual bool cancel(RequestId /*id*/) { return false; }

  // The last call. No request is in flight and no other call is running.
  virtual void shutdown() {}

  // Whether reads of `file` are likely to reach the device, so that fewer, larger ones pay.
  [[nodiscard]] virtual bool reads_reach_device(const IoFile& /*file*/) const { return true; }

  // Whether no crash can tear a write of one such page, if IoFile::writes_atomically asks for that.
  // The pool then needs no copies. It is asked before `attach`.
  [[nodiscard]] virtual bool can_write_atomically(const IoFile& /*file*/,
                                                  std::uint32_t /*page_bytes*/) const {
    return false;
  }

  // It is asked once.
  [[nodiscard]] virtual MethodTraits traits() const { return {}; }

  // Whether the method stamps the checksums of writes. It is asked once.
  [[nodiscard]] virtual bool stamps_pages() const { return false; }

  // Whether a pool that shrinks may give parts of the memory back to the system. They keep their
  // addresses and get new pages, so a method that has pinned the old ones, as io_uring's registered
  // buffers do, must say no. The pool then keeps the memory. It is asked once.
  [[nodiscard]] virtual bool allows_releasing_memory() const { return false; }

  // For methods that have workers: see BufferPool::set_io_workers. Neither should block. The count
  // is valid, and by default is refused with invalid_argument.
  [[nodiscard]] virtual WorkerStats worker_stats() const { return {}; }
  virtual Result<void> set_io_workers(std::optional<std::uint32_t> count);
};

// Carries out any request with blocking system calls, for what a method has no better way to do.
// Thread-safe.
PAGEIO_API IoCompletion perform(const IoRequest& request, std::span<std::byte> memory) noexcept;

// Starts the built-in method that `options` names, for a wrapper to stand on. Ignores
// `options.method_factory`. Fails with: invalid_argument, method_unavailable.
PAGEIO_API Result<std::unique_ptr<IoMethod>> make_io_method(const IoOptions& options,
                                                            const MethodContext& context);

}  // namespace pageio
