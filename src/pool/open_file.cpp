#include "pool/open_file.hpp"

#include <bit>
#include <limits>
#include <utility>

#include "base/errors.hpp"
#include "pool/pool.hpp"

namespace pageio::detail {

OpenFile::OpenFile(std::shared_ptr<Pool> pool, std::filesystem::path path,
                   const FileOptions& options)
    : OpenFile(pool->new_file_id(), pool, path, options) {}

OpenFile::OpenFile(std::uint64_t id, std::shared_ptr<Pool>& pool, std::filesystem::path& path,
                   const FileOptions& options)
    : CachedFile(id, options.mode != OpenMode::read_only, pool->store().file_links()),
      pool_(std::move(pool)),
      path_(std::move(path)),
      mode_(options.mode),
      page_shift_(std::countr_zero(pool_->store().page_bytes())),
      target_{.file = {.id = id, .direct = options.direct},
              .checksum = options.checksum,
              .first_block = options.first_block,
              .page_bytes = pool_->store().page_bytes()} {}

Result<os::FileIdentity> OpenFile::open() {
  const Checksum& checksum = target_.checksum;
  if (std::uint64_t{checksum.offset()} + checksum.field_bytes() > target_.page_bytes) {
    return error(Errc::invalid_argument, "open", {},
                 text("a checksum at offset ", checksum.offset(), " does not fit in a page of ",
                      target_.page_bytes, " bytes"));
  }
  auto descriptor = os::open_regular_file(
      path_, {.write = writable,
              .create = mode_ == OpenMode::create || mode_ == OpenMode::create_new,
              .exclusive = mode_ == OpenMode::create_new});
  if (!descriptor) return descriptor.error();
  descriptor_ = *std::move(descriptor);
  target_.file.descriptor = descriptor_.get();
  auto status = os::file_status(descriptor_.get(), path_);
  if (!status) return status.error();
  return identity_ = status->identity;
}

Result<void> OpenFile::start() {
  const int descriptor = descriptor_.get();
  if (writable) {
    if (auto locked = os::lock_file(descriptor, path_); !locked) return locked;
  }
  if (target_.file.direct) {
    auto alignment = os::enable_direct_io(descriptor, path_, target_.page_bytes);
    if (!alignment) return alignment.error();
    target_.alignment_bytes = *alignment;
  }
  auto status = os::file_status(descriptor, path_);  // The last writer may have changed the size.
  if (!status) return status.error();
  size_bytes_ = status->bytes;
  zeros_from = block_count();

  // Even if the file existed, since whoever made it may have died before syncing anything.
  if (mode_ == OpenMode::create || mode_ == OpenMode::create_new) {
    auto directory = os::directory_of(path_);
    if (!directory) return directory.error();
    unsynced_directory_ = *std::move(directory);
  }
  needs_sync_ = writable;

  Result<void> attached = pool_->io().attach(target_.file, path_);
  attached_ = attached.has_value();
  return attached;
}

os::Descriptor OpenFile::release() {
  const std::scoped_lock lock(resize_mutex_, sync_mutex_);
  if (std::exchange(attached_, false)) pool_->io().detach(target_.file);
  // Workers may have copies of the descriptor for a moment longer, which would keep the lock.
  if (descriptor_ && writable) os::unlock_file(descriptor_.get());
  return std::move(descriptor_);
}

Result<void> OpenFile::check_open(const char* operation, std::optional<BlockNumber> block) const {
  if (pool_->in_forked_child()) return error(Errc::wrong_process, operation, block);
  if (closed) return error(Errc::closed, operation, block);
  return {};
}

Error OpenFile::error(std::error_code code, const char* operation, std::optional<BlockNumber> block,
                      std::string detail) const {
  return {code,
          {.operation = operation, .path = path_, .block = block, .detail = std::move(detail)}};
}

Result<BlockNumber> OpenFile::extend(std::uint64_t pages) {
  constexpr const char* operation = "extend";
  if (pool_->in_forked_child()) return error(Errc::wrong_process, operation);
  const std::scoped_lock lock(resize_mutex_);
  if (closed) return error(Errc::closed, operation);
  if (!writable) return error(Errc::read_only, operation);
  const BlockNumber first = block_count();
  if (size_bytes_ != first << page_shift_) return error(Errc::partial_page, operation, first);
  constexpr std::uint64_t max_file_bytes = std::numeric_limits<std::int64_t>::max();
  if (pages > (max_file_bytes >> page_shift_) - first) return error(errno_code(EFBIG), operation);
  if (pages == 0) return first;

  const std::uint64_t bytes = (first + pages) << page_shift_;
  const Fault fault = pool_->io().run(IoOperation::resize, target_, bytes);
  needs_sync_ = true;
  if (fault) return error(fault.code(), operation);
  size_bytes_ = bytes;
  return first;
}

void OpenFile::before_write(BlockNumber end) {
  BlockNumber known = zeros_from;
  while (known < end && !zeros_from.compare_exchange_weak(known, end)) {
  }
}

Result<void> OpenFile::sync() {
  const std::scoped_lock lock(sync_mutex_);
  if (sync_failed_) return error(Errc::sync_failed, "sync");
  if (!attached_) return {};
  if (needs_sync_.exchange(false)) {
    if (const Fault fault = pool_->io().run(IoOperation::sync, target_)) {
      sync_failed_ = true;
      return error(fault.code(), "sync");
    }
  }
  return unsynced_directory_.empty() ? Result<void>() : sync_directory();
}

Result<void> OpenFile::sync_directory() {
  auto directory = os::open_directory(unsynced_directory_);
  if (!directory) return directory.error();
  const IoTarget target{.file = {.id = pool_->new_file_id(), .descriptor = directory->get()},
                        .page_bytes = target_.page_bytes};
  Io& io = pool_->io();
  if (auto attached = io.attach(target.file, unsynced_directory_); !attached) return attached;
  const Fault fault = io.run(IoOperation::sync, target);
  io.detach(target.file);
  if (fault) {
    sync_failed_ = true;
    return error(fault.code(), "sync the directory");
  }
  unsynced_directory_.clear();
  return {};
}

}  // namespace pageio::detail
