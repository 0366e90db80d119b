#include "os/file.hpp"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <optional>
#include <thread>

#include "base/errors.hpp"
#include "os/memory.hpp"

namespace pageio::os {
namespace {

using detail::system_error;
using detail::text;

constexpr auto lock_patience = std::chrono::seconds(1);
constexpr auto lock_retry_interval = std::chrono::milliseconds(5);

Error open_error(Errc code, const std::filesystem::path& path, std::string detail = {}) {
  return {code, {.operation = "open", .path = path, .detail = std::move(detail)}};
}

Error directory_error(const std::filesystem::path& path) {
  return open_error(Errc::not_a_file, path, "is a directory, not a file");
}

bool change_flags(int descriptor, int set, int clear) {
  const int flags = ::fcntl(descriptor, F_GETFL);
  return flags >= 0 && ::fcntl(descriptor, F_SETFL, (flags | set) & ~clear) == 0;
}

// What direct I/O on the file needs of offsets and of memory: 0 if the file system refuses it, and
// nothing if it does not say. The fields are read by their place, because a build with the headers
// of a kernel before 6.1, which lack them, may run on a later one.
std::optional<std::uint32_t> reported_alignment(int descriptor) {
  constexpr unsigned statx_dioalign = 0x2000;
  constexpr std::size_t memory_field = 0x98 / sizeof(std::uint32_t);
  struct statx status{};
  if (::statx(descriptor, "", AT_EMPTY_PATH, statx_dioalign, &status) != 0 ||
      (status.stx_mask & statx_dioalign) == 0) {
    return std::nullopt;
  }
  const auto fields = std::bit_cast<std::array<std::uint32_t, sizeof status / 4>>(status);
  const std::uint32_t of_offsets = fields[memory_field + 1];
  return of_offsets == 0 ? 0 : std::max(of_offsets, fields[memory_field]);
}

// For file systems that do not report their alignment: tries a read as badly aligned as any of
// ours.
bool direct_read_is_refused(int descriptor, std::uint32_t page_bytes) {
  const Mapping buffer = Mapping::zeros(std::size_t{2} * page_bytes);
  return ::pread(descriptor, &buffer.bytes()[page_bytes], page_bytes, 0) < 0 && errno == EINVAL;
}

}  // namespace

Result<Descriptor> open_regular_file(const std::filesystem::path& path, OpenFlags flags) {
  const int bits = (flags.write ? O_RDWR : O_RDONLY) | (flags.create ? O_CREAT : 0) |
                   (flags.exclusive ? O_EXCL : 0) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const std::string name = path;
  auto file = Descriptor::adopt(retry_interrupted([&] { return ::open(name.c_str(), bits, 0666); }),
                                "open", name);
  if (!file) {
    return file.error().code() == std::errc::is_a_directory ? directory_error(path) : file.error();
  }
  struct stat status{};
  if (::fstat(file->get(), &status) != 0) return system_error(errno, "open", path);
  if (S_ISDIR(status.st_mode)) return directory_error(path);
  if (!S_ISREG(status.st_mode)) return open_error(Errc::not_a_file, path);
  // io_uring would honour O_NONBLOCK, and fail every read that misses the page cache.
  if (!change_flags(file->get(), 0, O_NONBLOCK)) return system_error(errno, "open", path);
  return file;
}

Result<Descriptor> open_unnamed_file(const std::filesystem::path& directory) {
  const std::string name = directory;
  return Descriptor::adopt(
      retry_interrupted(
          [&] { return ::open(name.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600); }),
      "make an unnamed file (O_TMPFILE)", name);
}

Result<std::filesystem::path> directory_of(const std::filesystem::path& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) {
    return system_error(errno, "find the directory", path);
  }
  return std::filesystem::path(::dirname(resolved.data()));
}

Result<Descriptor> open_directory(const std::filesystem::path& path) {
  const std::string name = path;
  return Descriptor::adopt(::open(name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", name);
}

Result<FileStatus> file_status(int descriptor, const std::filesystem::path& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return system_error(errno, "stat", path);
  return FileStatus{.identity = {status.st_dev, status.st_ino},
                    .bytes = static_cast<std::uint64_t>(status.st_size),
                    .has_name = status.st_nlink > 0};
}

bool is_open_for_writing(int descriptor) noexcept {
  return (::fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

Result<std::uint32_t> enable_direct_io(int descriptor, const std::filesystem::path& path,
                                       std::uint32_t page_bytes) {
  if (!change_flags(descriptor, O_DIRECT, 0)) {
    if (errno != EINVAL) return system_error(errno, "open", path);
    return open_error(Errc::direct_io_unsupported, path);
  }
  const std::optional<std::uint32_t> alignment = reported_alignment(descriptor);
  if (!alignment) {
    if (!direct_read_is_refused(descriptor, page_bytes)) return page_bytes;
    return open_error(Errc::direct_io_unsupported, path,
                      text("direct I/O needs an alignment above ", page_bytes,
                           " bytes here: use larger pages, or turn it off"));
  }
  if (*alignment == 0) return open_error(Errc::direct_io_unsupported, path);
  if (page_bytes % *alignment == 0) return *alignment;
  return open_error(
      Errc::direct_io_unsupported, path,
      text("direct I/O needs an alignment of ", *alignment, " bytes here, and pages have ",
           page_bytes, ": use larger pages, or turn it off"));
}

Result<void> lock_file(int descriptor, const std::filesystem::path& path) {
  const auto deadline = std::chrono::steady_clock::now() + lock_patience;
  while (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return system_error(errno, "lock", path);
    if (std::chrono::steady_clock::now() >= deadline) return open_error(Errc::locked, path);
    std::this_thread::sleep_for(lock_retry_interval);
  }
  return {};
}

void unlock_file(int descriptor) noexcept { ::flock(descriptor, LOCK_UN); }

void drop_from_page_cache(int descriptor) noexcept {
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace pageio::os
