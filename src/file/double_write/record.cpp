#include "file/double_write/record.hpp"

#include <pageio/buffer_pool.hpp>

#include <array>

#include "io/move_pages.hpp"
#include "os/page_cache.hpp"

namespace pageio::detail::double_write {
namespace {

using Kind = Entry::Kind;

// A load is announced this many times as far ahead as it has come since the last time. So it needs
// few syncs, and a repair reads in proportion to what was written.
constexpr std::uint64_t announcement_growth = 8;
constexpr std::uint64_t max_announced_bytes = std::uint64_t{256} << 20;

bool has_checksum(const FileCopies& file) { return file.home.checksum.field_bytes() > 0; }

}  // namespace

// A checksum spares the read, unless the page may be zeros that do not show as a hole, like those
// of reserved space in the page cache. A page that cannot be read stays unknown: it may be
// overwritten because its sectors are bad.
void learn_stored_versions(Context& context, const Scratch& scratch,
                           std::span<const PageWrite> writes) {
  const std::uint64_t page_bytes = context.page_bytes;
  for (auto next = writes.begin(); next != writes.end();) {
    FileCopies& file = *next->file;
    std::array<const PageWrite*, Context::scratch_bytes / min_page_bytes> unknown;
    std::size_t count = 0;
    std::uint64_t hole_start = 0;
    std::uint64_t hole_end = 0;
    for (;
         next != writes.end() && next->file == &file && count * page_bytes < scratch.bytes().size();
         ++next) {
      if (next->stored.kind() != PageVersion::Kind::unknown ||
          file.suspicion_of(next->block) != FileCopies::Suspicion::none) {
        continue;
      }
      const std::uint64_t offset = next->block * page_bytes;
      if (file.shows_holes && (offset < hole_start || offset >= hole_end)) {
        hole_start = offset;
        hole_end = os::next_data(file.target.file.descriptor, offset).value_or(past_any_block);
      }
      if (offset + page_bytes <= hole_end) {
        next->stored.set(PageVersion::Kind::zeros);
      } else if (!has_checksum(file) || !file.shows_holes ||
                 (!file.target.file.direct &&
                  os::may_be_cached(file.target.file.descriptor, offset))) {
        unknown[count++] = &*next;
      }
    }
    if (move_pages(context.io, IoOperation::read, file.target, count, [&](std::size_t i) {
          return PagePlace{unknown[i]->block * page_bytes, scratch.offset() + (i * page_bytes)};
        })) {
      continue;
    }
    for (std::size_t i = 0; i < count; ++i)
      unknown[i]->stored.set(scratch.bytes().subspan(i * page_bytes, page_bytes));
  }
}

Record::Record(Context& context, const Scratch& scratch, RecordFile& file, std::uint64_t room_pages,
               std::vector<RecordFile::Copy>& copies)
    : header(scratch.bytes().first(max_header_bytes)),
      context_(context),
      scratch_(scratch),
      file_(file),
      room_pages_(room_pages),
      copies_(copies) {
  copies_.clear();
}

bool Record::fits(std::size_t header_bytes, bool has_copy) const {
  const std::size_t bytes = header.bytes() + header_bytes;
  const std::uint64_t copies = copies_.size() + (has_copy ? 1 : 0);
  return bytes <= max_header_bytes && copies <= context_.max_writes &&
         bytes + (copies * context_.page_bytes) <=
             std::min<std::uint64_t>(room_pages_ * context_.page_bytes,
                                     max_record_bytes - context_.page_bytes);
}

bool Record::begin(FileCopies& file, std::size_t entries, bool has_copy) {
  if (!fits(header.bytes_for(file.home, entries, context_.page_bytes), has_copy)) return false;
  file_.note_entries_of(file.identity, file.end);
  file.end = file_.next_number() + 1;
  return true;
}

// The checksum tells a torn first write from a whole one, so those need not be known in advance.
// The pool keeps a load's first pages longest, so the announcement reaches back to them.
bool Record::announce(FileCopies& file, BlockNumber block) {
  const BlockNumber first = std::max(file.announced_first, file.announced_end);
  const BlockNumber end =
      std::max(file.written_end, first) +
      std::min(announcement_growth * file.first_writes, max_announced_bytes / context_.page_bytes);
  if (!has_checksum(file) || file.first_writes < announcement_growth || block < first ||
      block >= end || !begin(file, 1, /*has_copy=*/false)) {
    return false;
  }
  header.add(file.home, Kind::unwritten, first, {}, end);
  file.announced_in = file_.next_number();
  file.announced_end = end;
  file.first_writes = 0;
  return true;
}

// A page of zeros can be put back without a copy, and is no older than the last checkpoint.
bool Record::add(const PageWrite& write) {
  FileCopies& file = *write.file;
  const bool is_first = write.stored.kind() == PageVersion::Kind::zeros;
  const bool is_announced = write.block >= file.announced_first && write.block < file.announced_end;
  if (!is_first || file.has_suspects || !(is_announced || announce(file, write.block))) {
    const os::Lock lock(file.suspects_mutex);
    const auto suspect = file.suspects.find(write.block);
    std::span<const Entry> earlier;
    if (suspect != file.suspects.end()) earlier = suspect->second.entries;
    const bool has_copy = !is_first && write.staged.kind() != PageVersion::Kind::zeros;
    if (!begin(file, earlier.size() + 2, has_copy)) return false;
    for (const Entry& entry : earlier) header.add(file.home, entry.kind, write.block, entry.sums);
    header.add(file.home, Entry::kind_of(write.stored.kind()), write.block, write.stored.sums());
    header.add(file.home, has_copy ? Kind::copy : Entry::kind_of(write.staged.kind()), write.block,
               write.staged.sums());
    if (has_copy) copies_.push_back({write.memory_offset, file.home.id, write.is_bulk});
  }
  file.first_writes += is_first ? 1 : 0;
  file.written_end = std::max(file.written_end, write.block + 1);
  return true;
}

bool Record::add(FileCopies& file, const SuspectPage& suspect) {
  const bool has_copy = suspect.entries.back().kind == Kind::version;
  const std::size_t place = max_header_bytes + (copies_.size() * context_.page_bytes);
  if (place == scratch_.bytes().size() || !begin(file, suspect.entries.size(), has_copy))
    return false;
  for (const Entry& entry : suspect.entries) {
    header.add(file.home, has_copy && &entry == &suspect.entries.back() ? Kind::copy : entry.kind,
               entry.block, entry.sums);
  }
  if (!has_copy) return true;
  std::ranges::copy(suspect.copy, &scratch_.bytes()[place]);
  copies_.push_back({scratch_.offset() + place, file.home.id});
  return true;
}

bool Record::add_retirement(const FileCopies& file, BlockNumber first, std::uint64_t before) {
  if (!fits(HeaderWriter::retirement_bytes, /*has_copy=*/false)) return false;
  header.add_retirement(file.home.id, first, before);
  return true;
}

}  // namespace pageio::detail::double_write
