// The fixture of the tests of torn pages. A crash is the discarding of a pool, and the test tears
// the pages. The sweeps in faults/ cut the power.
#pragma once

#include <map>
#include <set>

#include "checksum/checksum.hpp"
#include "support/labels.hpp"
#include "support/writing.hpp"

namespace pageio::test {

class Tearing : public Writing {
 protected:
  using Version = std::optional<std::uint64_t>;  // Nothing for a page that cannot be read.

  // The file has 40 pages in version 1, and durably so.
  void SetUp() override {
    tap.sees_copies = true;
    start(16, 40);
    change(ascending(0, 40));
    pool.checkpoint().value();
  }

  // Gives each page its next version, and writes it without a sync.
  void change(const Blocks& blocks) {
    for (const BlockNumber block : blocks) {
      const WriteGuard page = file.write(block).value();
      earlier[block] = pread_bytes(path, block * page_size, page_size);
      Label{0, block, Label::in(page.bytes()).version + 1}.write_to(page.bytes());
    }
    file.write_back().value();
  }

  // It leaves out the zeros that are written ahead of the records, but each may come only once.
  [[nodiscard]] std::size_t pages_written_by(const std::function<void()>& work) {
    std::size_t count = 0;
    tap.on_submit = [&](const IoRequest& request) {
      if (request.operation != IoOperation::write) return;
      std::uint64_t in_file = request.offset;
      for (const IoSegment& segment : request.segments) {
        for (std::uint64_t at = 0; at < segment.bytes; at += page_size, in_file += page_size) {
          const bool is_zeros =
              detail::is_all_zero(tap.memory.subspan(segment.offset + at, page_size));
          count += is_zeros && zeroed_.insert(in_file).second ? 0U : 1U;
        }
      }
    };
    work();
    tap.on_submit = [](const IoRequest&) {};
    return count;
  }

  // As if only the first half of its last write had arrived.
  void tear(BlockNumber block) const {
    const Bytes& old = earlier.at(block);
    pwrite_bytes(path, (block * page_size) + (page_size / 2),
                 {old.begin() + (page_size / 2), old.end()});
  }

  // No sector is then of any version.
  void scribble_on(BlockNumber block) const {
    pwrite_bytes(path, block * page_size, random_bytes(page_size, block));
  }

  void reopen() {
    crash();
    open_pool(16);
    file = open_file(path);
  }

  // It throws if the pool serves a page that is not whole.
  [[nodiscard]] Version version_of(BlockNumber block) const {
    const Result<ReadGuard> page = file.read(block);
    if (code_of(page) == Errc::corrupt_page) return std::nullopt;
    const Label label{0, block, Label::in(page.value().bytes()).version};
    label.require_in(page->bytes());
    return label.version;
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(dir.path()))
      all.push_back(entry.path().lexically_relative(dir.path()));
    std::ranges::sort(all);
    return all;
  }

  std::filesystem::path copies = dir / "pageio.copies";
  std::map<BlockNumber, Bytes> earlier;  // What the file held before the last change.

 private:
  std::set<std::uint64_t> zeroed_;
};

}  // namespace pageio::test
