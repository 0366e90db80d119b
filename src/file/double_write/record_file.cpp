#include "file/double_write/record_file.hpp"

#include <algorithm>
#include <random>

#include "base/errors.hpp"
#include "io/move_pages.hpp"
#include "os/file_lock.hpp"

namespace pageio::detail::double_write {
namespace {

constexpr std::uint64_t first_half_bytes = std::uint64_t{256} << 10;
constexpr std::uint64_t zeros_bytes = max_header_bytes;
constexpr int max_tries = 8;  // Others may remove an empty file, or the folder, under our hands.

Result<void> sync_name(Context& context, const std::filesystem::path& path) {
  const Result<std::shared_ptr<Directory>> folder = context.directories.directory_of(path);
  if (!folder) return folder.error();
  const Result<IoError> io_error =
      (*folder)->sync(*(*folder)->add_name(), context.io,
                      {.file = {.id = context.io.new_file_id()}, .page_bytes = context.page_bytes});
  if (!io_error) return io_error.error();
  if (!*io_error) return {};
  return Error(io_error->code(), {.operation = "sync the directory", .path = path});
}

}  // namespace

Result<std::unique_ptr<RecordFile>> RecordFile::create(Context& context, const Scratch& scratch,
                                                       const std::filesystem::path& first,
                                                       std::optional<unsigned> owner,
                                                       std::uint64_t first_number) {
  const std::filesystem::path more = folder_for_more(first);
  for (int tries = 0;; ++tries) {
    const std::filesystem::path path = tries == 0 ? first : more / text(std::random_device()());
    if (auto made = tries > 0 ? os::make_folder(more, owner) : Result<void>(); !made)
      return made.error();
    Result<os::Descriptor> descriptor = os::create_private_file(path, owner);
    const int refusal = descriptor ? os::lock_byte(descriptor->get(), SharedFile::alive_byte,
                                                   /*exclusive=*/true, /*patiently=*/true)
                                   : descriptor.error().code().value();
    os::FileStatus status;
    if (refusal == 0) os::read_status(descriptor->get(), status);
    if ((refusal == EEXIST || refusal == ENOENT || !status.has_name) && tries < max_tries) continue;
    if (!descriptor) return descriptor.error();

    auto made = std::make_unique<RecordFile>(context, path, *std::move(descriptor), tries == 0);
    Result<void> started = or_out_of_memory([&]() -> Result<void> {
      if (refusal != 0) return system_error(refusal, "lock", path);
      Result<void> outcome = made->start(scratch, first_number);
      if (outcome) outcome = sync_name(context, path);
      return outcome && tries > 0 ? sync_name(context, more) : outcome;
    });
    if (started) return made;
    made->file.remove();
    return started.error();
  }
}

Result<void> RecordFile::start(const Scratch& scratch, std::uint64_t first_number) {
  // It is read only after a crash, so the page cache would be a detour.
  if (auto attached = file.attach(context_.page_bytes, /*direct=*/true); !attached) return attached;
  const std::uint64_t usual =
      std::min(first_half_bytes, std::bit_floor(context_.capacity_bytes / 2));
  IoError io_error = resize(std::max(usual / context_.page_bytes, min_half_pages), true);
  for (const bool with_spare : {true, false}) {
    if (lacks_space(io_error.code())) io_error = resize(min_half_pages, with_spare);
  }
  if (io_error) return file.error(io_error, "reserve room");

  os::FileStatus status;
  os::read_status(file.descriptor(), status);
  next_ = {.seed = std::random_device()(), .number = first_number};
  first_number_ = half_start_ = first_number;
  encode({.page_bytes = context_.page_bytes,
          .seed = next_.seed,
          .inode = {status.identity.second, os::inode_generation(file.descriptor())}},
         scratch.bytes().first(context_.page_bytes));
  io_error = move_pages(context_.io, IoOperation::write, file.target, 1,
                        [&](std::size_t) { return PagePlace{0, scratch.offset()}; });
  if (!io_error) io_error = file.sync(/*data_only=*/false);
  size_is_durable_ = true;
  return io_error ? file.error(io_error, "write") : Result<void>();
}

// After a crash on a full disk, this file must stay until all its files have been opened. Recovery
// cuts the spare room off it, and that is enough for the next one and its folder.
IoError RecordFile::resize(std::uint64_t half_pages, bool with_spare) try {
  const std::uint64_t bytes = size_for(half_pages, context_.page_bytes);
  owners_.resize(bytes / context_.page_bytes);
  size_is_durable_ = false;
  const IoError io_error = file.resize(bytes + (with_spare ? spare_bytes(context_.page_bytes) : 0));
  if (!io_error) half_pages_ = half_pages;
  return io_error;
} catch (const std::bad_alloc&) {
  return Errc::out_of_memory;
}

void RecordFile::turn_to_other_half() {
  half_ = 1 - half_;
  half_start_ = next_.number;
  used_pages_ = files_in_half_ = 0;
}

void RecordFile::note_entries_of(const os::FileIdentity& home, std::uint64_t end) {
  if (end <= half_start_) ++files_in_half_;
  if (!has_entries(end))
    os::lock_byte(file.descriptor(), SharedFile::byte_of(home), /*exclusive=*/true, false);
}

// The first write to reserved space changes the file's extents, whose sync takes four times as long
// as that of data. So a small record brings zeros with it, for the next ones to overwrite.
std::uint64_t RecordFile::zeros_after(std::uint64_t record_pages) {
  const std::uint64_t most = zeros_bytes / context_.page_bytes;
  const std::uint64_t end = used_pages_ + record_pages;
  const std::uint64_t zeros = end > written_pages_[half_] && 4 * record_pages <= most
                                  ? std::min(most, half_pages_ - end)
                                  : 0;
  written_pages_[half_] = std::max(written_pages_[half_], end + zeros);
  return zeros;
}

IoError RecordFile::append(const Scratch& scratch, HeaderWriter& header,
                           std::span<const Copy> copies, bool durably) {
  const std::uint64_t page_bytes = context_.page_bytes;
  const std::uint32_t checksum = header.finish(next_, page_bytes);
  const std::uint64_t header_pages = header.bytes() / page_bytes;
  const std::uint64_t pages = header_pages + copies.size();
  PAGEIO_CHECK(used_pages_ + pages <= half_pages_);
  const std::uint64_t zeros = zeros_after(pages);
  if (zeros > 0)  // The copies of suspects can lie just after a large header.
    std::ranges::fill(scratch.bytes().subspan(header.bytes(), page_bytes), std::byte{0});
  const auto place_of = [&](std::size_t page) {
    return PagePlace{offset_of(half_, used_pages_ + page, page_bytes),
                     page < header_pages || page >= pages
                         ? scratch.offset() + (std::min(page, header_pages) * page_bytes)
                         : copies[page - header_pages].memory_offset};
  };
  for (std::size_t i = 0; i < copies.size(); ++i)
    owners_[place_of(header_pages + i).in_file / page_bytes] = copies[i].file_id;
  IoError io_error = move_pages(context_.io, IoOperation::write, file.target, pages + zeros,
                                place_of, std::ranges::any_of(copies, &Copy::is_bulk));
  if (!io_error) {
    for (std::size_t i = 0; i < header_pages; ++i) owners_[place_of(i).in_file / page_bytes] = 0;
  }
  if (io_error || !durably) return io_error;
  io_error = file.sync(/*data_only=*/size_is_durable_);
  size_is_durable_ = !io_error;
  if (io_error) return io_error;
  used_pages_ += pages;
  next_ = {.seed = next_.seed, .previous = checksum, .number = next_.number + 1};
  return {};
}

void RecordFile::wipe(const Scratch& scratch, std::uint64_t file_id) {
  const std::uint64_t page_bytes = context_.page_bytes;
  std::ranges::fill(scratch.bytes().first(page_bytes), std::byte{0});
  std::array<std::uint64_t, 1024> pages{};
  for (auto next = owners_.begin(); next != owners_.end();) {
    std::size_t count = 0;
    for (; next != owners_.end() && count < pages.size(); ++next) {
      if (*next != file_id) continue;
      *next = 0;
      pages[count++] = static_cast<std::uint64_t>(next - owners_.begin());
    }
    move_pages(context_.io, IoOperation::write, file.target, count, [&](std::size_t page) {
      return PagePlace{pages[page] * page_bytes, scratch.offset()};
    });
  }
}

}  // namespace pageio::detail::double_write
