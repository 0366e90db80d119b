#include "os/file.hpp"

#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/errors.hpp"
#include "os/file_io.hpp"
#include "os/memory.hpp"
#include "os/primitives.hpp"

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

// On an open file, flock fails only where the file system has no locks, or has none left.
Error lock_error(int number, const std::filesystem::path& path) {
  const std::error_code code = detail::errno_code(number);
  return {code,
          {.operation = "lock",
           .path = path,
           .detail = text("cannot lock: its file system refuses flock (", code.message(),
                          "), so nothing would keep a second writer out: mount it with locks, or "
                          "use another file system")}};
}

Result<void> check_is_regular(int descriptor, const std::filesystem::path& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return system_error(errno, "open", path);
  if (S_ISDIR(status.st_mode)) return directory_error(path);
  if (!S_ISREG(status.st_mode)) return open_error(Errc::not_a_file, path);
  return {};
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

// These two are for file systems that do not report their alignment. Each tries a transfer that is
// as badly aligned as any of ours.

// It must strike data: the kernel checks no alignment in a hole, or past the end.
bool direct_read_is_refused(int descriptor, std::span<std::byte> page) {
  const off_t position = ::lseek(descriptor, 0, SEEK_CUR);  // The descriptor may be borrowed.
  const off_t data = std::max<off_t>(::lseek(descriptor, 0, SEEK_DATA), 0);
  ::lseek(descriptor, position, SEEK_SET);
  const off_t offset = data - (data % std::ssize(page));
  return ::pread(descriptor, page.data(), page.size(), offset) < 0 && errno == EINVAL;
}

// A new file has no data to read, so a scratch file beside it is written. No kernel that is too old
// to report an alignment takes a device whose sectors are larger than a page of memory.
bool direct_write_is_refused(int descriptor, const std::filesystem::path& path,
                             std::span<const std::byte> page) {
  if (page.size() >= system_page_bytes() || !is_open_for_writing(descriptor)) return false;
  std::error_code unknown;  // An unnamed file goes by the path of its directory.
  const auto directory = std::filesystem::is_directory(path, unknown) ? path : directory_of(path);
  if (!directory) return false;
  const Result<Descriptor> scratch = open_unnamed_file(*directory);
  const iovec from{const_cast<std::byte*>(page.data()), page.size()};
  return scratch && change_flags(scratch->get(), O_DIRECT, 0) &&
         write_at(scratch->get(), std::span(&from, 1), 0) == -EINVAL;
}

}  // namespace

Result<Descriptor> open_regular_file(const std::filesystem::path& path, OpenFlags flags,
                                     bool* was_opened) {
  const int bits = (flags.write ? O_RDWR : O_RDONLY) | (flags.create ? O_CREAT : 0) |
                   (flags.exclusive ? O_EXCL : 0) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const std::string name = path;
  const int opened = retry_interrupted([&] { return ::open(name.c_str(), bits, 0666); });
  if (was_opened != nullptr) *was_opened = opened >= 0;
  auto file = Descriptor::adopt(opened, "open", name);
  if (!file) {
    return file.error().code() == std::errc::is_a_directory ? directory_error(path) : file.error();
  }
  if (auto regular = check_is_regular(file->get(), path); !regular) return regular.error();
  // io_uring would honour O_NONBLOCK, and fail every read that misses the page cache.
  if (!change_flags(file->get(), 0, O_NONBLOCK)) return system_error(errno, "open", path);
  return file;
}

Result<void> check_borrowed(int descriptor, const std::filesystem::path& path, bool for_writing,
                            bool direct) {
  if (auto regular = check_is_regular(descriptor, path); !regular) return regular;
  const auto unfit = [&](const char* why) {
    return open_error(Errc::invalid_argument, path, text("cannot use the descriptor: ", why));
  };
  const int flags = ::fcntl(descriptor, F_GETFL);
  const int access = flags & O_ACCMODE;
  if ((flags & O_PATH) != 0 || (access != O_RDWR && access != O_RDONLY))
    return unfit("it is not open for reading");
  if (for_writing && access != O_RDWR) return unfit("it is not open for writing");
  if (for_writing && (flags & O_APPEND) != 0)
    return unfit("with O_APPEND, pages would be written at the end");
  if ((flags & O_NONBLOCK) != 0)
    return unfit("with O_NONBLOCK, reads that miss the page cache would fail");
  if (!direct && (flags & O_DIRECT) != 0) return unfit("it has O_DIRECT: set FileOptions::direct");
  return {};
}

std::string path_of(int descriptor) {
  std::error_code failure;
  const std::filesystem::path path =
      std::filesystem::read_symlink(text("/proc/self/fd/", descriptor), failure);
  return failure ? text("descriptor ", descriptor) : path.native();
}

void remove_name(const std::filesystem::path& path) noexcept { ::unlink(path.c_str()); }

Result<std::filesystem::path> rename_with_suffix(const std::filesystem::path& path,
                                                 const char* suffix) {
  std::string name = path.native() + suffix;
  for (int number = 2; ::access(name.c_str(), F_OK) == 0; ++number)
    name = text(path.native(), suffix, number);
  if (::rename(path.c_str(), name.c_str()) != 0) return system_error(errno, "rename", path);
  return std::filesystem::path(name);
}

// O_TMPFILE would give it no name at all, but most containers and FUSE file systems lack it.
Result<Descriptor> open_unnamed_file(const std::filesystem::path& directory) {
  constexpr const char* operation = "make a temporary file";
  const std::string place = directory;
  std::string name;
  const int made = retry_interrupted([&] {
    name = place + "/.pageio-XXXXXX";
    return ::mkostemp(name.data(), O_CLOEXEC);
  });
  const int unlink_error = made >= 0 && ::unlink(name.c_str()) != 0 ? errno : 0;
  auto file = Descriptor::adopt(made, operation, place);
  if (unlink_error != 0) return system_error(unlink_error, "unlink a temporary file", name);
  return file;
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

Result<FileIdentity> identity_at(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return system_error(errno, "stat", path);
  return FileIdentity{status.st_dev, status.st_ino};
}

// fstat would read the times too. Since Linux 6.13 the next write must then stamp the inode anew,
// which makes a small write and its sync a third slower.
std::optional<std::uint64_t> file_bytes(int descriptor) noexcept {
  struct statx status{};
  if (::statx(descriptor, "", AT_EMPTY_PATH, STATX_SIZE, &status) != 0) return std::nullopt;
  return status.stx_size;
}

std::uint32_t inode_generation(int descriptor) noexcept {
  long generation = 0;  // The request is declared for a long, and file systems store an int.
  ::ioctl(descriptor, FS_IOC_GETVERSION, &generation);
  return static_cast<std::uint32_t>(generation);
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
    const Mapping buffer = Mapping::zeros(std::size_t{2} * page_bytes);
    const std::span<std::byte> page = buffer.bytes().last(page_bytes);
    if (!direct_read_is_refused(descriptor, page) &&
        !direct_write_is_refused(descriptor, path, page)) {
      return page_bytes;
    }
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

bool has_direct_io(int descriptor) noexcept {
  return (::fcntl(descriptor, F_GETFL) & O_DIRECT) != 0;
}
void disable_direct_io(int descriptor) noexcept { change_flags(descriptor, 0, O_DIRECT); }

Result<void> lock_file(int descriptor, const std::filesystem::path& path) {
  const auto deadline = Clock::now() + lock_patience;
  while (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return lock_error(errno, path);
    if (Clock::now() >= deadline) return open_error(Errc::locked, path);
    sleep_for(lock_retry_interval);
  }
  return {};
}

void unlock_file(int descriptor) noexcept { ::flock(descriptor, LOCK_UN); }

void widen_read_ahead(int descriptor) noexcept {
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
}

void start_writeback(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept {
  ::sync_file_range(descriptor, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                    SYNC_FILE_RANGE_WRITE);
}

void drop_from_page_cache(int descriptor) noexcept {
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace pageio::os
