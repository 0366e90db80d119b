#include "file/directory.hpp"

#include <utility>

namespace pageio::detail {

std::shared_ptr<Directory::Names> Directory::add_name() {
  const os::Lock lock(waiting_mutex_);
  if (!waiting_) waiting_ = std::make_shared<Names>();
  return waiting_;
}

std::shared_ptr<Directory::Names> Directory::take_waiting_names() {
  const os::Lock lock(waiting_mutex_);
  return std::exchange(waiting_, nullptr);
}

Result<IoError> Directory::sync(Names& names, Io& io, IoTarget target) {
  const os::Lock lock(sync_mutex_);
  if (names.is_synced) return names.io_error;
  target.file.descriptor = descriptor_.get();
  if (auto attached = io.attach(target.file, path_); !attached) return attached.error();
  take_waiting_names();  // They are `names`. A file that is opened from here on needs another sync.
  const IoError io_error = io.run(IoOperation::sync, target);
  io.detach(target.file);
  // Some network and FUSE file systems cannot sync a directory, and say EINVAL.
  names = {.is_synced = true,
           .io_error = io_error.code() == std::errc::invalid_argument ? IoError() : io_error};
  // The kernel reports a failure only once, and it may have been about a name added meanwhile.
  if (const std::shared_ptr<Names> later = names.io_error ? take_waiting_names() : nullptr)
    *later = names;
  return names.io_error;
}

Result<std::shared_ptr<Directory>> DirectoryTable::directory_of(const std::filesystem::path& file) {
  Result<std::filesystem::path> path = os::directory_of(file);
  if (!path) return path.error();
  const Result<os::FileIdentity> identity = os::identity_at(*path);
  if (!identity) return identity.error();

  const os::Lock lock(mutex_);
  if (directories_.size() >= next_sweep_at_) {
    std::erase_if(directories_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_at_ = 2 * (directories_.size() + 1);
  }
  std::weak_ptr<Directory>& entry = directories_[*identity];
  if (std::shared_ptr<Directory> known = entry.lock()) return known;
  Result<os::Descriptor> descriptor = os::open_directory(*path);
  if (!descriptor) return descriptor.error();
  auto directory = std::make_shared<Directory>(*std::move(path), *std::move(descriptor));
  entry = directory;
  return directory;
}

}  // namespace pageio::detail
