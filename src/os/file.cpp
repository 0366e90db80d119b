#include "os/file.hpp"

#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <optional>

#include "base/errors.hpp"
#include "os/file_io.hpp"
#include "os/kept_descriptors.hpp"
#include "os/memory.hpp"

namespace pageio::os {
namespace {

using detail::system_error;
using detail::text;

Error open_error(Errc code, const std::filesystem::path& path, std::string detail = {}) {
  return {code, {.operation = "open", .path = path, .detail = std::move(detail)}};
}

Error directory_error(const std::filesystem::path& path) {
  return open_error(Errc::not_a_file, path, "is a directory, not a file");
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
  const auto data = static_cast<off_t>(next_data(descriptor, 0).value_or(0));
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

// Moving a descriptor from below 3 would close it, and so drop the process's POSIX locks.
// O_NONBLOCK keeps a pipe from blocking the call. It also fails a file that has a lease, such as a
// file server takes, although its holder has been asked to give that up and soon will.
int open_above_standard_streams(const char* name, int bits, unsigned permissions) noexcept {
  std::array<int, STDERR_FILENO + 1> placeholders{};
  std::size_t count = 0;
  for (int lowest = 0;
       count < placeholders.size() && (lowest = ::open("/", O_PATH | O_CLOEXEC)) >= 0;) {
    if (lowest > STDERR_FILENO) {
      ::close(lowest);
      break;
    }
    placeholders[count++] = lowest;
  }
  int opened = retry_interrupted([&] { return ::open(name, bits | O_NONBLOCK, permissions); });
  if (opened < 0 && errno == EWOULDBLOCK) {
    opened = retry_interrupted([&] { return ::open(name, bits, permissions); });
  }
  const int number = errno;
  for (const int placeholder : std::span(placeholders).first(count)) ::close(placeholder);
  errno = number;
  return opened;
}

Result<Descriptor> open_regular_file(const std::filesystem::path& path, OpenFlags flags,
                                     bool* was_opened) {
  const int kind = (flags.write ? O_RDWR : O_RDONLY) | flags.sync_flags;
  const int bits =
      kind | (flags.create ? O_CREAT : 0) | (flags.exclusive ? O_EXCL : 0) | O_CLOEXEC | O_NOCTTY;
  const std::string name = path;
  int opened = flags.exclusive ? -1 : take_kept_descriptor(name.c_str(), kind);
  if (opened < 0) opened = open_above_standard_streams(name.c_str(), bits, flags.permissions);
  if (was_opened != nullptr) *was_opened = opened >= 0;
  auto file = Descriptor::adopt(opened, "open", name);
  if (file) file->spare_posix_locks();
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

Result<void> make_private(int descriptor, const std::filesystem::path& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return system_error(errno, "stat", path);
  if ((status.st_mode & 077) == 0 || ::fchmod(descriptor, status.st_mode & 0700) == 0) return {};
  // A file system that refuses even the owner gives all its files the same rights.
  if ((errno == EPERM || errno == EOPNOTSUPP) && status.st_uid == ::geteuid()) return {};
  return system_error(errno, "make the file private", path);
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
  FileStatus status;
  if (const int number = read_status(descriptor, status)) return system_error(number, "stat", path);
  return status;
}

Result<FileIdentity> identity_at(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return system_error(errno, "stat", path);
  return FileIdentity{status.st_dev, status.st_ino};
}

// fstat reads the times too. Since Linux 6.13 the next write must then stamp the inode anew, which
// makes a small write and its sync a third slower. But some seccomp profiles refuse statx.
int read_status(int descriptor, FileStatus& status) noexcept {
  struct statx wanted{};
  struct stat all{};
  if (::statx(descriptor, "", AT_EMPTY_PATH, STATX_SIZE | STATX_NLINK | STATX_INO, &wanted) == 0) {
    status = {.identity = {makedev(wanted.stx_dev_major, wanted.stx_dev_minor), wanted.stx_ino},
              .bytes = wanted.stx_size,
              .has_name = wanted.stx_nlink > 0};
  } else if (::fstat(descriptor, &all) == 0) {
    status = {.identity = {all.st_dev, all.st_ino},
              .bytes = static_cast<std::uint64_t>(all.st_size),
              .has_name = all.st_nlink > 0};
  } else {
    return errno;
  }
  return 0;
}

std::optional<std::uint64_t> next_data(int descriptor, std::uint64_t offset) noexcept {
  const off_t position = ::lseek(descriptor, 0, SEEK_CUR);  // The descriptor may be borrowed.
  const off_t data = ::lseek(descriptor, static_cast<off_t>(offset), SEEK_DATA);
  const bool is_at_end = data < 0 && errno == ENXIO;
  ::lseek(descriptor, position, SEEK_SET);
  if (is_at_end) return std::nullopt;
  return data < 0 ? offset : static_cast<std::uint64_t>(data);
}

std::optional<std::string> attribute_of(int descriptor, const char* name) {
  std::array<char, 256> value{};
  const ssize_t size = ::fgetxattr(descriptor, name, value.data(), value.size());
  if (size < 0 && errno != ENODATA) return std::nullopt;
  return std::string(value.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
}

void set_attribute(int descriptor, const char* name, const std::string& value) noexcept {
  value.empty() ? ::fremovexattr(descriptor, name)
                : ::fsetxattr(descriptor, name, value.data(), value.size(), 0);
}

std::uint32_t inode_generation(int descriptor) noexcept {
  long generation = 0;  // The request is declared for a long, and file systems store an int.
  ::ioctl(descriptor, FS_IOC_GETVERSION, &generation);
  return static_cast<std::uint32_t>(generation);
}

bool is_open_for_writing(int descriptor) noexcept {
  return (::fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

Result<std::uint32_t> set_up_io(int descriptor, const std::filesystem::path& path, bool direct,
                                std::uint32_t page_bytes) {
  if (!direct) {
    ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    return 1U;
  }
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

void start_writeback(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept {
  ::sync_file_range(descriptor, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                    SYNC_FILE_RANGE_WRITE);
}

void drop_from_page_cache(int descriptor) noexcept {
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace pageio::os
