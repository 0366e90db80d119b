// The choice of an I/O method, and its settings.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#ifdef PAGEIO_INSTALLED_HEADER
#include <pageio/detail/installed.h>
#endif

namespace pageio {

class IoMethod;
struct MethodContext;

enum class Method {
  automatic,  // The first that starts of io_uring, worker threads and sync. It makes no process.
  sync,       // Advice ahead, then preadv in the thread that needs the page.
  worker,     // Processes that take over the system call, the copy and the checksum.
  io_uring,   // Threads of the pool's own that do the same through rings.
  custom,     // Reported for a method from `IoOptions::method_factory`; it cannot be requested.
};

// The enumerator's name, such as "io_uring".
PAGEIO_API std::string_view to_string(Method method) noexcept;

enum class IoOperation : std::uint8_t {
  read,
  write,
  sync,    // Make the file's data and size, or the directory's entries, durable.
  resize,  // Make the file `offset` bytes long, and reserve the disk space if IoFile asks.
};

inline constexpr std::uint32_t max_io_workers = 256;
inline constexpr std::uint32_t max_io_requests = 16384;
inline constexpr std::uint32_t max_io_concurrency = 8192;

using MethodFactory = std::function<Result<std::unique_ptr<IoMethod>>(const MethodContext&)>;

struct IoOptions {
  Method method = Method::automatic;

  // Exactly this many workers, from 1 to max_io_workers. Unset, the number grows with the backlog
  // and shrinks when workers are idle.
  std::optional<std::uint32_t> io_workers{};

  // The pageio-worker executable. Empty: beside the running program or the shared library, then
  // where pageio was installed or built. PATH and the current directory are never searched.
  std::filesystem::path worker_path{};

  // Runs the workers of Method::worker as threads, for hosts that may not have children.
  bool worker_threads = false;

  // Sends every read and write to the workers and gives the kernel no advice, even where that is
  // slower. For tests, and for comparison with designs that work this way.
  bool always_offload = false;

  // The most requests in flight for the whole pool, from 1 to max_io_requests. Each that is used
  // costs up to 5 KiB. A lone stream may use half of them.
  std::uint32_t max_requests = 1024;

  // Makes a method of your own (see io_method.hpp), in place of `method`. It is called once for
  // each pool or tape set, which then owns the method.
  MethodFactory method_factory{};
};

// What a pool or a tape set is really using.
struct EffectiveSettings {
  Method method = Method::sync;
  std::uint32_t io_workers = 0;  // Running now.
  bool worker_threads = false;
  bool huge_pages = false;
  std::string reason{};  // Why anything that was preferred is not in use; else empty.
};

}  // namespace pageio
