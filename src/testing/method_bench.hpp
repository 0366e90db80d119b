// Drives a method directly, as a pool would, and holds it to its contract on the way.
#pragma once

#include <pageio/conformance.hpp>
#include <pageio/io_method.hpp>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "os/descriptor.hpp"
#include "os/lock.hpp"
#include "os/memory.hpp"

namespace pageio::detail {

// Throws std::runtime_error with `rule` unless the condition holds.
void require(bool condition, const char* rule);

// A broken rule throws. `submit` and `await` are thread-safe.
class MethodBench {
 public:
  static constexpr std::uint32_t page_bytes = 4096;
  static constexpr std::uint32_t slots = 64;
  static constexpr std::uint32_t memory_pages = 2 * max_request_pages;

  using Pages = std::vector<std::uint32_t>;  // Of the memory.

  explicit MethodBench(const ConformanceOptions& options);
  MethodBench(const MethodBench&) = delete;
  MethodBench& operator=(const MethodBench&) = delete;
  ~MethodBench();

  // Opens `path` with open(2)'s flags, and attaches it.
  IoFile attach(const std::filesystem::path& path, int flags);

  [[nodiscard]] std::span<std::byte> page(std::uint32_t index) const {
    return memory_.mapping.bytes().subspan(std::size_t{index} * page_bytes, page_bytes);
  }
  [[nodiscard]] bool stamps_pages() const { return method_->stamps_pages(); }

  static bool is_passing(int error) {
    return error == EINTR || error == EAGAIN || error == ECANCELED;
  }

  // The request has one segment for each page, less its first `done_bytes`. Its slot must be free.
  IoRequest prepare(std::uint32_t slot, IoOperation operation, const IoFile& file,
                    std::uint64_t offset, const Pages& pages = {}, std::uint64_t done_bytes = 0);
  void submit(std::span<const IoRequest> requests);

  // Any number of threads may wait for one request.
  IoCompletion await(RequestId id, bool polls_first = false);

  // One request in slot 0, and then others for what it left undone.
  IoCompletion run(IoOperation operation, const IoFile& file, std::uint64_t offset,
                   const Pages& pages = {}, const PageChecks& checks = {});

  // Throws what was seen on any thread.
  void check_hand_overs();

 private:
  struct Slot {
    RequestId id;
    bool submitted = false;
    std::vector<IoSegment> segments;
    std::optional<IoCompletion> completion;
  };

  void record(std::span<const IoCompletion> completions);
  std::optional<IoCompletion> completion_of(RequestId id);

  const bool direct_;
  const os::SharedMemory memory_;
  std::unique_ptr<IoMethod> method_;
  std::vector<std::pair<IoFile, os::Descriptor>> files_;

  os::Mutex mutex_{os::LockRank::unranked};
  std::vector<Slot> slots_ GUARDED_BY(mutex_){slots};
  const char* broken_rule_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace pageio::detail
