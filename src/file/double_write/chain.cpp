#include "file/double_write/chain.hpp"

#include <algorithm>
#include <map>

#include "io/move_pages.hpp"

namespace pageio::detail::double_write {
namespace {

using Kind = Entry::Kind;

constexpr std::uint64_t second_superblock_offset = std::uint64_t{64} << 10;  // In format 1.

// An entry that the retirement covers in part is cut.
void retire(std::vector<Entry>& entries, const Entry& retirement) {
  std::vector<Entry> left;
  for (Entry& entry : entries) {
    if (entry.record < retirement.record && entry.end > retirement.block) {
      if (entry.block < retirement.block) left.emplace_back(entry).end = retirement.block;
      entry.block = std::max(entry.block, retirement.end);
    }
    if (entry.block < entry.end) left.push_back(std::move(entry));
  }
  entries = std::move(left);
}

void add(Trace& trace, Entry entry) {
  entry.kind == Kind::retire ? retire(trace.entries, entry)
                             : trace.entries.push_back(std::move(entry));
}

template <class Key>
std::vector<Trace> those_with_entries(std::map<Key, Trace> all) {
  std::vector<Trace> traces;
  for (auto& [key, trace] : all) {
    if (!trace.entries.empty()) traces.push_back(std::move(trace));
  }
  return traces;
}

// Past the end of the file, and after a failure, it reads zeros.
class Reader {
 public:
  Reader(const Scratch& scratch, SharedFile& file, std::uint64_t file_bytes)
      : scratch_(scratch), file_(file), file_bytes_(file_bytes) {}

  template <class Value>
  Result<Value> unless_it_failed(Value value) {
    return io_error_ ? Result<Value>(file_.error(io_error_, "read")) : std::move(value);
  }

  std::span<std::byte> read(std::uint64_t offset, std::size_t pages) {
    return gather(pages, [&](std::size_t page) { return offset + (page * page_bytes_); });
  }

  void read_format_2(Chain& chain) {
    std::array<Half, 2> halves{read_half(0, chain), read_half(1, chain)};
    if (halves[0].first_number() > halves[1].first_number()) std::swap(halves[0], halves[1]);
    auto& [older, newer] = halves;
    chain.last_record = newer.headers.empty() ? 0 : newer.headers.back().link.number;
    chain.is_damaged = !is_regular_size(file_bytes_, page_bytes_) ||
                       has_later_record(newer, chain) ||
                       (older.headers.empty() && has_later_record(older, chain));
    // If the older half does not lead to the newer, it was being reused, and is not needed.
    while (!older.headers.empty() &&
           older.headers.back().checksum != newer.headers[0].link.previous) {
      older.headers.pop_back();
    }
    std::map<std::uint64_t, Trace> traces;
    for (Half& half : halves) {
      for (Header& header : half.headers) {
        for (const Home& home : header.homes) traces[home.id].home = home;
        for (auto& [id, entry] : header.entries) add(traces[id], std::move(entry));
      }
    }
    chain.traces = those_with_entries(std::move(traces));
  }

  void read_format_1(Chain& chain) {
    std::map<std::string, Trace> traces;
    std::uint64_t end = chain.superblock.format_1.start;
    for (std::uint32_t previous = chain.superblock.seed;;) {
      const std::size_t size = claimed_header_bytes(read(end, 1));
      if (!is_header_size(size, Context::scratch_bytes)) break;
      std::optional<Header> header =
          decode_format_1_header(read(end, size / page_bytes_), end, page_bytes_);
      if (!header || header->link.previous != previous) break;
      std::uint64_t next = end + size;
      bool is_whole = true;
      for (auto& [index, entry] : header->entries) {
        if (entry.kind != Kind::copy) continue;
        entry.copy_offset = std::exchange(next, next + page_bytes_);
        is_whole &= sum_format_1_copy(header->homes[index], entry);
      }
      // A damaged copy in a sealed record spoils only its own page. Later it is a torn record.
      if (!is_whole && end >= chain.superblock.format_1.sealed_end) break;
      for (auto& [index, entry] : header->entries) {
        Trace& trace = traces[header->homes[index].name];
        if (entry.kind != Kind::retire) trace.home = header->homes[index];
        if (entry.kind == Kind::copy) add(trace, {.block = entry.block, .record = end});
        add(trace, std::move(entry));
      }
      previous = header->checksum;
      end = next;
    }
    chain.is_damaged = end < chain.superblock.format_1.sealed_end;
    chain.traces = those_with_entries(std::move(traces));
  }

 private:
  struct Half {
    [[nodiscard]] std::uint64_t first_number() const {
      return headers.empty() ? 0 : headers[0].link.number;
    }

    std::uint32_t index;
    std::vector<Header> headers{};
    std::uint64_t end = 0;  // In pages.
  };

  // The offsets ascend.
  template <class OffsetOf>
  std::span<std::byte> gather(std::size_t pages, OffsetOf offset_of_page) {
    const std::span<std::byte> bytes = scratch_.bytes().first(pages * page_bytes_);
    std::ranges::fill(bytes, std::byte{0});
    while (pages > 0 && offset_of_page(pages - 1) + page_bytes_ > file_bytes_) --pages;
    if (io_error_) return bytes;
    io_error_ = move_pages(file_.io, IoOperation::read, file_.target, pages, [&](std::size_t page) {
      return PagePlace{offset_of_page(page), scratch_.offset() + (page * page_bytes_)};
    });
    return bytes;
  }

  std::span<std::byte> read(const Half& half, std::uint64_t first, std::size_t pages) {
    return gather(
        pages, [&](std::size_t page) { return offset_of(half.index, first + page, page_bytes_); });
  }

  [[nodiscard]] bool is_header_size(std::size_t size, std::size_t max_bytes) const {
    return size > 0 && size % page_bytes_ == 0 && size <= max_bytes;
  }

  Half read_half(std::uint32_t index, const Chain& chain) {
    for (Half half{index};;) {
      std::span<const std::byte> bytes = read(half, half.end, 1);
      const std::size_t size = claimed_header_bytes(bytes);
      const Link link = claimed_link(bytes);
      if (link.seed != chain.superblock.seed || !is_header_size(size, max_header_bytes) ||
          (!half.headers.empty() && link.previous != half.headers.back().checksum)) {
        return half;
      }
      if (size > page_bytes_) bytes = read(half, half.end, size / page_bytes_);
      std::optional<Header> header = decode_header(bytes, page_bytes_);
      if (!header) return half;
      half.end += size / page_bytes_;
      for (auto& [id, entry] : header->entries) {
        if (entry.kind == Kind::copy) entry.copy_offset = offset_of(index, half.end++, page_bytes_);
      }
      half.headers.push_back(*std::move(header));
    }
  }

  // A record is begun only when the one before is durable. So one that follows a gap shows damage.
  bool has_later_record(const Half& half, const Chain& chain) {
    const std::size_t step = Context::scratch_bytes / page_bytes_;
    std::uint64_t half_pages = min_half_pages;
    while (size_for(half_pages, page_bytes_) < without_spare_room(file_bytes_, page_bytes_))
      half_pages *= 2;
    const std::uint64_t end = std::min(half_pages, half.end + (max_record_bytes / page_bytes_) + 1);
    for (std::uint64_t page = half.end; page < end; page += step) {
      for (auto rest = read(half, page, std::min<std::uint64_t>(step, end - page)); !rest.empty();
           rest = rest.subspan(page_bytes_)) {
        const Link link = claimed_link(rest);
        if (link.seed == chain.superblock.seed && link.number > chain.last_record + 1) return true;
      }
    }
    return false;
  }

  // The entry comes with the copy's checksum. A damaged copy gets sums that fit no page.
  bool sum_format_1_copy(const Home& home, Entry& entry) {
    const std::span<std::byte> page = read(entry.copy_offset, 1);
    const bool is_whole = crc32c_of(page) == entry.sums[0];
    entry.sums.assign(page_bytes_ / sector_bytes, 1);
    home.checksum.stamp(page, home.first_block + entry.block);
    if (is_whole) sum_sectors(page, entry.sums);
    return is_whole;
  }

  const Scratch& scratch_;
  SharedFile& file_;
  const std::uint64_t file_bytes_;
  const std::uint64_t page_bytes_ = file_.target.page_bytes;
  IoError io_error_;
};

}  // namespace

Result<std::optional<Superblock>> read_superblock(const Scratch& scratch, SharedFile& file,
                                                  std::uint64_t file_bytes) {
  Reader reader(scratch, file, file_bytes);
  std::optional<Superblock> found = decode_superblock(reader.read(0, 1));
  if (!found || found->version == 1) {
    const auto other = decode_superblock(reader.read(second_superblock_offset, 1));
    if (other && (!found || other->format_1.counter >= found->format_1.counter)) found = other;
  }
  return reader.unless_it_failed(found);
}

Result<Chain> read_chain(const Scratch& scratch, SharedFile& file, std::uint64_t file_bytes,
                         const Superblock& superblock) {
  Reader reader(scratch, file, file_bytes);
  Chain chain{superblock};
  superblock.version == 1 ? reader.read_format_1(chain) : reader.read_format_2(chain);
  return reader.unless_it_failed(std::move(chain));
}

}  // namespace pageio::detail::double_write
