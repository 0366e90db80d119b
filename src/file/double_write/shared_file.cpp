#include "file/double_write/shared_file.hpp"

namespace pageio::detail::double_write {

// A ring or a forked child may refer to the open file for a moment longer, and keep its locks.
SharedFile::~SharedFile() {
  if (is_attached_) io.detach(target.file);
  os::unlock_bytes(descriptor(), 0, /*count=*/0);
}

Result<void> SharedFile::attach(std::uint32_t page_bytes, bool direct) {
  const Result<std::uint32_t> alignment =
      direct ? os::set_up_io(descriptor(), path, direct, page_bytes) : 1U;
  if (!alignment) os::disable_direct_io(descriptor());
  target = {
      .file = {.id = io.new_file_id(), .descriptor = descriptor(), .direct = direct && alignment},
      .page_bytes = page_bytes,
      .alignment_bytes = alignment ? *alignment : 1};
  os::FileStatus status;
  os::read_status(descriptor(), status);
  io.set_device(target, status.identity.first);
  Result<void> attached = io.attach(target.file, path);
  is_attached_ = attached.has_value();
  return attached;
}

// If it cannot be unlinked, as after its folder has moved, it is left empty for the next opening.
void SharedFile::remove() noexcept {
  if (!os::remove_name_of(descriptor(), path, /*with_empty_folder=*/!is_first_) && is_attached_)
    resize(0);
}

}  // namespace pageio::detail::double_write
