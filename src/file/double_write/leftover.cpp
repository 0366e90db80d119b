#include "file/double_write/leftover.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "os/file_io.hpp"
#include "os/file_lock.hpp"

namespace pageio::detail::double_write {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_new_file_bytes = std::uint64_t{3} << 20;

// What has been dealt with. Other processes may mark their own files at the same time, so marks are
// single bytes, which go through the page cache.
struct Marks {
  std::uint8_t name = 0;
  std::uint8_t inode = 0;
};

template <class Call, class T>
std::int64_t move_raw(Call call, const SharedFile& file, std::span<T> items, std::uint64_t offset) {
  const iovec all{items.data(), items.size_bytes()};
  return call(file.descriptor(), std::span(&all, 1), offset);
}

Result<std::vector<Marks>> read_marks(const SharedFile& file, std::size_t count) {
  std::vector<Marks> marks(count);
  const auto stored = std::span(marks).first(std::min(count, max_marked_files));
  const std::int64_t read = move_raw(os::read_at, file, stored, marks_offset);
  if (read < 0) return system_error(static_cast<int>(-read), "read", file.path);
  return marks;
}

IoError write_mark(SharedFile& file, std::size_t index, std::uint8_t Marks::* which) {
  std::uint8_t mark = 1;
  const std::uint64_t offset = marks_offset + (2 * index) + (which == &Marks::inode ? 1 : 0);
  const std::int64_t written =
      index < max_marked_files ? move_raw(os::write_at, file, std::span(&mark, 1), offset) : 0;
  return IoError(static_cast<int>(-std::min<std::int64_t>(written, 0)));
}

// A crash has cut its making short. A data file could have the same size, but is seldom private,
// and has nothing to lose if it is all zeros.
bool is_half_made(const SharedFile& file, const os::FileStatus& status) {
  if (!status.is_private || status.bytes > max_new_file_bytes) return false;
  if (status.bytes < records_offset) return status.bytes == 0;
  std::vector<std::byte> rest(status.bytes - superblock_bytes);
  return move_raw(os::read_at, file, std::span(rest), superblock_bytes) == std::ssize(rest) &&
         is_all_zero(rest);
}

// Whether a file that has a trace can still be opened: under its name, or renamed in its folder.
bool is_awaited(const Chain& chain, std::span<const Marks> marks, const fs::path& folder,
                bool knows_inodes) {
  std::map<fs::path, std::map<std::uint64_t, Inode>> renamed;
  std::error_code failure;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i].name != 0 && (marks[i].inode != 0 || !knows_inodes)) continue;
    const Home& home = chain.traces[i].home;
    const fs::path path = folder / home.name;
    if (marks[i].name == 0 && (exists(path, failure) || failure)) return true;
    if (knows_inodes && marks[i].inode == 0)
      renamed[path.parent_path()].emplace(home.inode.number, home.inode);
  }
  for (const auto& [parent, inodes] : renamed) {
    for (const fs::path& path : os::files_in(parent).value_or(std::vector<fs::path>())) {
      const Result<os::FileStatus> status = os::status_at(path);
      const auto crashed = status ? inodes.find(status->identity.second) : inodes.end();
      if (crashed == inodes.end()) continue;
      const Result<os::Descriptor> file = os::open_regular_file(path, {});
      if (!file || os::inode_generation(file->get()) == crashed->second.generation) return true;
    }
  }
  return false;
}

// Null unless it is a leftover that the seeker can use. It then stays one, through a shared lock.
Result<std::unique_ptr<SharedFile>> open_leftover(Io& io, const fs::path& path, bool is_first,
                                                  const Seeker& seeker) {
  // Anybody may put a file into a shared folder, so only those who could change the data count.
  const Result<os::FileStatus> status = os::status_at(path);
  if (!status || (status->owner != ::geteuid() && status->owner != 0 &&
                  status->owner != seeker.status.owner)) {
    return nullptr;
  }
  Result<os::Descriptor> descriptor = os::open_own_file(path, seeker.may_write);
  if (!descriptor) {
    const std::error_code code = descriptor.error().code();
    const bool is_closed_to_us = code == std::errc::permission_denied || code == Errc::not_a_file;
    const bool matters = is_closed_to_us ? seeker.insists && status->owner == seeker.status.owner
                                         : code != std::errc::no_such_file_or_directory;
    if (matters) return descriptor.error();
    return nullptr;
  }
  auto file = std::make_unique<SharedFile>(io, path, *std::move(descriptor), is_first);
  const int refusal = os::lock_byte(file->descriptor(), SharedFile::byte_of(seeker.status.identity),
                                    /*exclusive=*/false, seeker.has_lock || seeker.may_write);
  if (refusal == EWOULDBLOCK && seeker.has_lock) {
    return explained(Errc::locked, "lock", seeker.path.native(), " is still being written through ",
                     path.native());
  }
  if (os::lock_byte(file->descriptor(), SharedFile::alive_byte, /*exclusive=*/false, false) != 0)
    return nullptr;
  return file;
}

// Visits the seeker's traces that have no marks, and marks those that have been dealt with.
Result<void> visit_traces(SharedFile& file, const Chain& chain, std::span<Marks> marks,
                          const Seeker& seeker, const fs::path& folder, bool knows_inodes,
                          const Leftovers::Visit& visit) {
  const std::string name = seeker.path.lexically_relative(folder);
  for (std::size_t i = 0; i < chain.traces.size(); ++i) {
    const Trace& trace = chain.traces[i];
    Marks& done = marks[i];
    const bool has_inode = knows_inodes && trace.home.inode == seeker.inode;
    const bool has_name = trace.home.name == name;
    if (has_inode ? done.inode != 0 : !has_name || done.name != 0) continue;
    const Result<bool> is_done = visit({file, chain, trace, knows_inodes && !has_inode});
    if (!is_done) return is_done.error();
    if (!*is_done) continue;
    IoError io_error = has_inode ? write_mark(file, i, &Marks::inode) : IoError();
    if (has_name && !io_error) io_error = write_mark(file, i, &Marks::name);
    if (!io_error) io_error = file.sync(/*data_only=*/true);
    if (io_error) return file.error(io_error, "retire the copies");
    done.inode |= has_inode ? 1 : 0;
    done.name |= has_name ? 1 : 0;
  }
  return {};
}

}  // namespace

// It finds them all first, because a visit may put entries for the file into a live one.
Result<void> Leftovers::for_each_trace(std::span<const fs::path> firsts, const Seeker& seeker,
                                       const Visit& visit) {
  std::vector<std::pair<std::unique_ptr<SharedFile>, fs::path>> found;
  for (const fs::path& first : firsts) {
    Result<std::vector<fs::path>> paths = os::files_in(folder_for_more(first));
    if (!paths) return paths.error();
    paths->push_back(first);
    for (const fs::path& path : *paths) {
      auto file = open_leftover(context_.io, path, path == first, seeker);
      if (!file) return file.error();
      if (*file) found.emplace_back(*std::move(file), first.parent_path());
    }
  }
  Result<void> outcome;
  for (const auto& [file, folder] : found) {
    Result<void> looked = look_into(*file, folder, seeker, visit);
    if (!looked && !lacks_space(looked.error().code())) return looked;
    keep_first_failure(outcome, std::move(looked));
  }
  return outcome;
}

// Null for one that is half made.
Result<const Chain*> Leftovers::load(SharedFile& file, const os::FileStatus& status) {
  const auto refusal = [&](const auto&... why) {
    return explained(Errc::invalid_argument, "open", file.path.native(), why...);
  };
  if (auto attached = file.attach(context_.page_bytes, /*direct=*/false); !attached)
    return attached.error();
  const Scratch scratch(context_);
  const Result<std::optional<Superblock>> found = read_superblock(scratch, file, status.bytes);
  if (!found) return found.error();
  const std::optional<Superblock>& superblock = *found;
  if (!superblock) {
    if (is_half_made(file, status)) return nullptr;
    return refusal(
        " is not a double-write file, and was left as it is: move it away, or name "
        "another place with PoolOptions::double_write_path");
  }
  if (superblock->version > format_version) {
    return refusal(" has format version ", superblock->version, ", and this release reads up to ",
                   format_version, ": use the release that wrote it");
  }
  if (superblock->version == 1) {  // Its writers lock it as a data file.
    if (auto locked = file.share_flock(); !locked) return locked.error();
  }
  file.target.page_bytes = superblock->page_bytes;
  const auto known = chains_.find(status.identity);
  if (known != chains_.end() && known->second.superblock == *superblock) return &known->second;
  Result<Chain> chain = read_chain(scratch, file, status.bytes, *superblock);
  if (!chain) return chain.error();
  return &chains_.insert_or_assign(status.identity, *std::move(chain)).first->second;
}

Result<void> Leftovers::look_into(SharedFile& file, const fs::path& folder, const Seeker& seeker,
                                  const Visit& visit) {
  const os::Lock lock(mutex_);
  const Result<os::FileStatus> status = os::file_status(file.descriptor(), file.path);
  if (!status || !status->has_name) return status ? Result<void>() : status.error();
  const auto remove = [&] {
    os::unlock_bytes(file.descriptor(), SharedFile::alive_byte, 1);
    if (seeker.may_write &&
        os::lock_byte(file.descriptor(), SharedFile::alive_byte, /*exclusive=*/true, false) == 0) {
      file.remove();
    }
    return Result<void>();
  };
  const Result<const Chain*> loaded = load(file, *status);
  if (!loaded) {
    const bool is_unusable = loaded.error().code() == Errc::invalid_argument;
    return is_unusable && !seeker.insists ? Result<void>() : loaded.error();
  }
  if (*loaded == nullptr) return remove();
  const Chain& chain = **loaded;
  const std::uint64_t needed_bytes = without_spare_room(status->bytes, chain.superblock.page_bytes);
  if (seeker.may_write && chain.superblock.version > 1 && needed_bytes < status->bytes)
    file.resize(needed_bytes);

  // A copy of the folder has other inodes, and then only the names count.
  const bool knows_inodes = chain.superblock.inode ==
                            Inode{status->identity.second, os::inode_generation(file.descriptor())};
  Result<std::vector<Marks>> marks = read_marks(file, chain.traces.size());
  if (!marks) return marks.error();
  if (auto visited = visit_traces(file, chain, *marks, seeker, folder, knows_inodes, visit);
      !visited)
    return visited;
  if (!seeker.may_write || is_awaited(chain, *marks, folder, knows_inodes)) return {};
  chains_.erase(status->identity);
  return remove();
}

}  // namespace pageio::detail::double_write
