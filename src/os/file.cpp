#include "os/file.hpp"

#include <dirent.h>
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
#include <memory>
#include <optional>
#include <tuple>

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

// The numbers from `offset` on in statx's answer, if that has `what`. They are read by their place,
// because a build with the headers of an old kernel, which lack them, may run on a later one.
std::optional<std::array<std::uint32_t, 2>> statx_pair(int descriptor, unsigned what,
                                                       std::size_t offset) {
  struct statx status{};
  if (::statx(descriptor, "", AT_EMPTY_PATH, what, &status) != 0 || (status.stx_mask & what) == 0)
    return std::nullopt;
  const auto fields = std::bit_cast<std::array<std::uint32_t, sizeof status / 4>>(status);
  return {{fields[offset / 4], fields[(offset / 4) + 1]}};
}

// What direct I/O on the file needs of offsets and of memory: 0 if the file system refuses it, and
// nothing if it does not say.
std::optional<std::uint32_t> reported_alignment(int descriptor) {
  const auto needs = statx_pair(descriptor, /*STATX_DIOALIGN*/ 0x2000, 0x98);
  if (!needs) return std::nullopt;
  const auto [of_memory, of_offsets] = *needs;
  return of_offsets == 0 ? 0 : std::max(of_offsets, of_memory);
}

FileStatus status_of(const struct stat& status) {
  return {.identity = {status.st_dev, status.st_ino},
          .bytes = static_cast<std::uint64_t>(status.st_size),
          .has_name = status.st_nlink > 0,
          .owner = status.st_uid,
          .is_private = (status.st_mode & 077) == 0};
}

Result<Descriptor> open_own(const std::filesystem::path& path, int bits) {
  const int opened = open_above_standard_streams(path.c_str(), bits | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (opened < 0 && (errno == ELOOP || errno == EISDIR)) return open_error(Errc::not_a_file, path);
  Result<Descriptor> file = Descriptor::adopt(opened, "open", path.native());
  if (!file) return file;
  if (auto regular = check_is_regular(file->get(), path); !regular) return regular.error();
  if (!change_flags(file->get(), 0, O_NONBLOCK)) return system_error(errno, "open", path);
  return file;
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

Result<Descriptor> open_own_file(const std::filesystem::path& path, bool for_writing) {
  return open_own(path, for_writing ? O_RDWR : O_RDONLY);
}

// Where root may not give things away, as on NFS, they stay its own.
Result<Descriptor> create_private_file(const std::filesystem::path& path,
                                       std::optional<unsigned> owner) {
  Result<Descriptor> file = open_own(path, O_RDWR | O_CREAT | O_EXCL);
  if (file && owner) std::ignore = ::fchown(file->get(), *owner, static_cast<gid_t>(-1));
  return file;
}

Result<void> make_folder(const std::filesystem::path& path, std::optional<unsigned> owner) {
  struct stat parent{};
  if (::stat(path.parent_path().c_str(), &parent) != 0 || ::mkdir(path.c_str(), 0700) != 0)
    return errno == EEXIST ? Result<void>() : system_error(errno, "make the folder", path);
  const int made = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (const Result<Descriptor> folder = Descriptor::adopt(made, "open")) {
    if (owner) std::ignore = ::fchown(folder->get(), *owner, static_cast<gid_t>(-1));
    if ((parent.st_mode & 022) != 0) ::fchmod(folder->get(), parent.st_mode & 07777);
  }
  return {};
}

bool remove_name_of(int descriptor, const std::filesystem::path& path,
                    bool with_empty_folder) noexcept {
  FileStatus own;
  struct stat named{};
  if (read_status(descriptor, own) != 0 || ::lstat(path.c_str(), &named) != 0 ||
      status_of(named).identity != own.identity || ::unlink(path.c_str()) != 0) {
    return false;
  }
  std::array<char, PATH_MAX> folder{};
  path.native().copy(folder.data(), folder.size() - 1);
  if (with_empty_folder) ::rmdir(::dirname(folder.data()));
  return true;
}

// It asks first, so that it needs no descriptor to find that there is no folder.
Result<std::vector<std::filesystem::path>> files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  if (::faccessat(AT_FDCWD, folder.c_str(), R_OK, AT_EACCESS) != 0) return paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> list(::opendir(folder.c_str()), ::closedir);
  if (!list && errno != ENOENT && errno != ENOTDIR) return system_error(errno, "list", folder);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this list.
  for (const dirent* entry = nullptr; list && (entry = ::readdir(list.get())) != nullptr;) {
    if (entry->d_type != DT_DIR) paths.push_back(folder / entry->d_name);
  }
  std::ranges::sort(paths);
  return paths;
}

Result<std::filesystem::path> resolve(const std::filesystem::path& path, bool may_be_missing) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) != nullptr)
    return std::filesystem::path(resolved.data());
  if (errno != ENOENT || !may_be_missing || !path.has_filename())
    return system_error(errno, "find the directory", path);
  const auto folder = resolve(path.has_parent_path() ? path.parent_path() : ".", may_be_missing);
  return folder ? *folder / path.filename() : folder;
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
  const Result<std::filesystem::path> resolved = resolve(path);
  return resolved ? resolved->parent_path() : resolved;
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

Result<FileStatus> status_at(const std::filesystem::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return system_error(errno, "stat", path);
  return status_of(status);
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
  constexpr unsigned fields = STATX_SIZE | STATX_NLINK | STATX_INO | STATX_UID | STATX_MODE;
  if (::statx(descriptor, "", AT_EMPTY_PATH, fields, &wanted) == 0) {
    status = {.identity = {makedev(wanted.stx_dev_major, wanted.stx_dev_minor), wanted.stx_ino},
              .bytes = wanted.stx_size,
              .has_name = wanted.stx_nlink > 0,
              .owner = wanted.stx_uid,
              .is_private = (wanted.stx_mode & 077) == 0};
  } else if (::fstat(descriptor, &all) == 0) {
    status = status_of(all);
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

// One page is one segment, which every such device allows.
bool has_atomic_writes(int descriptor, std::uint32_t page_bytes) noexcept {
  const auto units = statx_pair(descriptor, /*STATX_WRITE_ATOMIC*/ 0x10000, 0xa8);
  return units && (*units)[0] <= page_bytes && page_bytes <= (*units)[1];
}

bool has_direct_io(int descriptor) noexcept {
  return (::fcntl(descriptor, F_GETFL) & O_DIRECT) != 0;
}
void stop_access_times(int descriptor) noexcept { change_flags(descriptor, O_NOATIME, 0); }
void disable_direct_io(int descriptor) noexcept { change_flags(descriptor, 0, O_DIRECT); }

void start_writeback(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept {
  ::sync_file_range(descriptor, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                    SYNC_FILE_RANGE_WRITE);
}

void drop_from_page_cache(int descriptor) noexcept {
  ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace pageio::os
