// Opening files, and asking about them.
#pragma once

#include <pageio/result.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "os/descriptor.hpp"

namespace pageio::os {

// The device and the inode.
using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;

struct FileStatus {
  FileIdentity identity;
  std::uint64_t bytes = 0;
  bool has_name = true;
  unsigned owner = 0;
  bool is_private = false;  // Neither its group nor others have any right.
};

struct OpenFlags {
  bool write = false;
  bool create = false;
  bool exclusive = false;
  int sync_flags = 0;           // O_SYNC or O_DSYNC.
  unsigned permissions = 0666;  // Of a file that is created.
};

// `open`, with O_NONBLOCK unless the file has a lease. It never returns a descriptor below 3.
int open_above_standard_streams(const char* name, int bits, unsigned permissions) noexcept;

// Refuses whatever is not a regular file, without blocking on a pipe. `was_opened` is set as soon
// as the kernel has opened the file, so that a caller who had it created knows to remove it.
// Neither opening nor closing drops a POSIX lock that the process has on the file.
Result<Descriptor> open_regular_file(const std::filesystem::path& path, OpenFlags flags,
                                     bool* was_opened = nullptr);

// Checks that a descriptor of somebody else's is a regular file's, and fit for the pool's requests.
Result<void> check_borrowed(int descriptor, const std::filesystem::path& path, bool for_writing,
                            bool direct);

// Where the kernel says that the file is, or else words that name the descriptor.
std::string path_of(int descriptor);

void remove_name(const std::filesystem::path& path) noexcept;

// These three are for files that only pageio uses, and follow no link. With `owner`, root gives
// what it has made to that user.
Result<Descriptor> open_own_file(const std::filesystem::path& path, bool for_writing);
Result<Descriptor> create_private_file(const std::filesystem::path& path,
                                       std::optional<unsigned> owner);
// Unless it exists. It is private, unless others may write the folder in which it lies.
Result<void> make_folder(const std::filesystem::path& path, std::optional<unsigned> owner);

// False if `path` is not that file's name any more, or stays. It does not allocate.
bool remove_name_of(int descriptor, const std::filesystem::path& path,
                    bool with_empty_folder) noexcept;

// Sorted. There are none in a folder that is missing, or closed to us.
Result<std::vector<std::filesystem::path>> files_in(const std::filesystem::path& folder);

// The absolute path, without links.
Result<std::filesystem::path> resolve(const std::filesystem::path& path,
                                      bool may_be_missing = false);

// A new file in `directory` whose name is removed at once, so it vanishes with its last descriptor.
Result<Descriptor> open_unnamed_file(const std::filesystem::path& directory);

// The directory that holds the entry of the file at `path`, as an absolute path.
Result<std::filesystem::path> directory_of(const std::filesystem::path& path);
Result<Descriptor> open_directory(const std::filesystem::path& path);

Result<FileStatus> file_status(int descriptor, const std::filesystem::path& path);
Result<FileStatus> status_at(const std::filesystem::path& path);  // Of a link, its own.
Result<FileIdentity> identity_at(const std::filesystem::path& path);

// `file_status` without allocating. Returns an errno, or 0.
int read_status(int descriptor, FileStatus& status) noexcept;

// Where the data after `offset` begins, past any hole, or nothing if there is no more.
std::optional<std::uint64_t> next_data(int descriptor, std::uint64_t offset) noexcept;

// The value of a short extended attribute: empty if the file has none, and nothing if it cannot
// have one.
std::optional<std::string> attribute_of(int descriptor, const char* name);
// An empty value removes it. Not every file can have one, so it ignores a failure.
void set_attribute(int descriptor, const char* name, const std::string& value) noexcept;

// Tells a file from earlier ones that had its inode's number. 0 where the file system does not say.
std::uint32_t inode_generation(int descriptor) noexcept;

bool is_open_for_writing(int descriptor) noexcept;

// Turns direct I/O on, if it works for pages of `page_bytes`, and returns the alignment that it
// needs. Or else doubles the kernel's read-ahead, which follows only sequential reads.
Result<std::uint32_t> set_up_io(int descriptor, const std::filesystem::path& path, bool direct,
                                std::uint32_t page_bytes);

// Whether the device promises not to tear such a page, if it is written directly with RWF_ATOMIC.
bool has_atomic_writes(int descriptor, std::uint32_t page_bytes) noexcept;

bool has_direct_io(int descriptor) noexcept;
void disable_direct_io(int descriptor) noexcept;

// Looking after the time of the last access is a tenth of a cached read. Only the file's owner may
// do without it, and for anybody else this does nothing.
void stop_access_times(int descriptor) noexcept;

// Has the kernel begin to write a range's dirty pages to the device. It does not wait for that, and
// so leaves any failure for the next sync to report.
void start_writeback(int descriptor, std::uint64_t offset, std::uint64_t bytes) noexcept;

// Dirty pages stay.
void drop_from_page_cache(int descriptor) noexcept;

}  // namespace pageio::os
