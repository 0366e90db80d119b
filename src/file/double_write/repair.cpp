#include "file/double_write/repair.hpp"

#include <algorithm>
#include <ranges>

#include "base/errors.hpp"
#include "io/move_pages.hpp"

namespace pageio::detail::double_write {
namespace {

using Kind = Entry::Kind;
using Sums = std::vector<std::uint32_t>;
using History = std::vector<const Entry*>;  // Of one block, the oldest first.

enum class Verdict : std::uint8_t {
  whole,
  foreign,      // It is no version that the file had, and no crash has made it.
  doubtful,     // It may be either torn or foreign.
  damaged,      // It fails its checksum or is zeros, but not as after a tear.
  likely_torn,  // It fits a tear between a known version and an unknown one.
  torn,         // It is made of the sectors of known versions.
};

struct Finding {
  Verdict verdict = Verdict::whole;
  Sums sums{};
  bool is_zero = false;
  bool would_be_served = false;  // The opener's checksum does not reject it.
};

bool is_blind(const Entry* entry) {
  return entry->kind == Kind::unknown || entry->kind == Kind::unwritten;
}

class Repair {
 public:
  Repair(const Scratch& scratch, const Evidence& evidence, FileCopies& file,
         std::uint64_t file_bytes)
      : scratch_(scratch),
        evidence_(evidence),
        file_(file),
        block_count_(file_bytes / page_bytes_) {
    target_.checksum = Checksum::none();
    target_.page_bytes = static_cast<std::uint32_t>(page_bytes_);
    std::ranges::fill(page_at(0), std::byte{0});
    zero_sums_ = sums_of(page_at(0));
    for (const Entry& entry : evidence.trace.entries) {
      if (entry.kind != Kind::unwritten) continue;
      BlockNumber first = entry.block;
      BlockNumber end = entry.end;
      for (auto next = unwritten_.lower_bound(first);
           next != unwritten_.end() && next->second <= end; next = unwritten_.erase(next)) {
        first = std::min(first, next->second);
        end = std::max(end, next->first);
      }
      unwritten_.emplace(end, first);
    }
    for (const Entry& entry : evidence.trace.entries) {
      if (entry.block >= block_count_ || entry.kind == Kind::unwritten) continue;
      histories_.try_emplace(entry.block, announcement_of(entry.block))
          .first->second.push_back(&entry);
    }
  }

  // Looks at each block that has an entry, but not at holes that were announced.
  IoError examine() {
    for (const auto& [block, history] : histories_) add_to_batch(block);
    for (const auto& [end, first] : unwritten_) {
      for (BlockNumber block = first; block < std::min(end, block_count_) && !io_error_; ++block) {
        if (file_.shows_holes && batch_.empty()) {
          const auto data = os::next_data(target_.file.descriptor, block * page_bytes_);
          block = data ? *data / page_bytes_ : end;
        }
        if (block < std::min(end, block_count_) && !histories_.contains(block)) add_to_batch(block);
      }
    }
    judge_batch();
    const bool is_other = evidence_.has_other_inode || page_bytes_ != file_.target.page_bytes ||
                          home_.checksum != file_.home.checksum ||
                          home_.first_block != file_.home.first_block;
    if (is_other && (has_foreign_page_ || !has_proof_)) findings_.clear();
    // A restored file may well have zeros where the crashed one had data.
    if (has_foreign_page_) std::erase_if(findings_, [](auto& each) { return each.second.is_zero; });
    return io_error_;
  }

  [[nodiscard]] const std::map<BlockNumber, Finding>& findings() const { return findings_; }

  // Without a checksum, a backup can by chance look like a mixture of two later versions.
  // And any backup may have zeros where the crashed file had a version that was not read.
  [[nodiscard]] bool may_repair(const Finding& page) const {
    if (has_foreign_page_ || has_mixed_page_ || evidence_.chain.is_damaged) return false;
    if (evidence_.has_other_inode && !has_checksum()) return false;
    if (page.verdict < Verdict::damaged) return false;
    return has_proof_ || (page.verdict > Verdict::damaged && !page.is_zero);
  }

  // Puts the block's newest version that can be had into the scratch space. If its copy is damaged,
  // an older one would be stale, unless that copy's record was never finished. A page that no tear
  // explains may have decayed since its first write was synced, so it gets zeros only under an
  // announcement, whose retirement is durable.
  enum class Source : std::uint8_t { found, damaged, none };
  Source fetch(BlockNumber block, Verdict verdict) {
    const std::span<std::byte> page = page_at(0);
    const History history = history_of(block);
    for (const Entry* entry : std::views::reverse(history)) {
      std::ranges::fill(page, std::byte{0});
      if (entry->kind == Kind::zeros && verdict == Verdict::damaged) return Source::damaged;
      if (entry->kind == Kind::zeros || entry->kind == Kind::unwritten) return Source::found;
      if (entry->kind != Kind::copy) continue;
      const IoError io_error =
          move_one(IoOperation::read, evidence_.copies.target, entry->copy_offset);
      if (io_error != IoError(Errc::file_shrank)) io_error_ = io_error;
      home_.checksum.stamp(page, home_.first_block + block);
      if (!io_error && sums_of(page) == entry->sums) return Source::found;
      if (entry->record != evidence_.chain.last_record) return Source::damaged;
    }
    return Source::none;
  }

  void put_back(BlockNumber block) {
    io_error_ = move_one(IoOperation::write, target_, block * page_bytes_);
  }
  IoError take_failure() { return std::exchange(io_error_, {}); }

 private:
  [[nodiscard]] bool has_checksum() const { return home_.checksum.field_bytes() > 0; }
  [[nodiscard]] std::span<std::byte> page_at(std::size_t index) const {
    return scratch_.bytes().subspan(index * page_bytes_, page_bytes_);
  }
  static Sums sums_of(std::span<const std::byte> page) {
    Sums sums(page.size() / sector_bytes);
    sum_sectors(page, sums);
    return sums;
  }
  // Empty for an unknown version.
  [[nodiscard]] const Sums& sums_of(const Entry& entry) const {
    return entry.kind == Kind::zeros || entry.kind == Kind::unwritten ? zero_sums_ : entry.sums;
  }

  [[nodiscard]] History announcement_of(BlockNumber block) const {
    const auto next = unwritten_.upper_bound(block);
    return next != unwritten_.end() && next->second <= block ? History{&announcement_} : History();
  }
  [[nodiscard]] History history_of(BlockNumber block) const {
    const auto own = histories_.find(block);
    return own != histories_.end() ? own->second : announcement_of(block);
  }

  IoError move_one(IoOperation operation, const IoTarget& target, std::uint64_t offset) {
    return move_pages(evidence_.copies.io, operation, target, 1,
                      [&](std::size_t) { return PagePlace{offset, scratch_.offset()}; });
  }

  void add_to_batch(BlockNumber block) {
    batch_.push_back(block);
    if (batch_.size() * page_bytes_ == scratch_.bytes().size()) judge_batch();
  }

  void judge_batch() {
    const std::vector<BlockNumber> blocks = std::exchange(batch_, {});
    if (io_error_) return;
    io_error_ = move_pages(
        evidence_.copies.io, IoOperation::read, target_, blocks.size(), [&](std::size_t i) {
          return PagePlace{blocks[i] * page_bytes_, scratch_.offset() + (i * page_bytes_)};
        });
    for (std::size_t i = 0; i < blocks.size() && !io_error_; ++i) {
      const std::span<const std::byte> page = page_at(i);
      const IoTarget& own = file_.target;
      Finding finding{.sums = sums_of(page),
                      .is_zero = is_all_zero(page),
                      .would_be_served = page_bytes_ != own.page_bytes ||
                                         own.checksum.verify(page, own.first_block + blocks[i])};
      const bool is_sound = has_checksum() && !finding.is_zero &&
                            home_.checksum.verify(page, home_.first_block + blocks[i]);
      finding.verdict = judge(finding, is_sound, history_of(blocks[i]));
      has_foreign_page_ |= finding.verdict == Verdict::foreign;
      has_proof_ |= finding.verdict == Verdict::torn;
      if (finding.verdict > Verdict::foreign) findings_.emplace(blocks[i], std::move(finding));
    }
  }

  // A sector is fresh if one of the last writes changed it. No backup from before has that, so it
  // proves that this is the file that crashed. Where the version before is unknown, only the sector
  // with the checksum is sure to have changed.
  Verdict judge(const Finding& page, bool is_sound, const History& history) {
    const Sums& before = sums_of(*history[0]);
    std::size_t known_sectors = 0;
    bool has_fresh_sector = false;
    for (std::size_t sector = 0; sector < page.sums.size(); ++sector) {
      const auto has_it = [&](const Entry* entry) {
        return !sums_of(*entry).empty() && sums_of(*entry)[sector] == page.sums[sector];
      };
      if (std::ranges::none_of(history, has_it)) continue;
      ++known_sectors;
      has_fresh_sector |= page.sums[sector] != zero_sums_[sector] &&
                          (before.empty() ? sector == home_.checksum.offset() / sector_bytes
                                          : before[sector] != page.sums[sector]);
    }
    has_proof_ |= has_fresh_sector;

    for (const Entry* entry : std::views::reverse(history)) {
      if (sums_of(*entry) != page.sums) continue;
      has_proof_ |= entry->kind == Kind::doubt;
      return entry->kind == Kind::doubt ? Verdict::doubtful : Verdict::whole;
    }
    if (history.back()->kind == Kind::doubt) return Verdict::whole;  // Somebody has mended it.
    const bool has_unknown_version = std::ranges::any_of(history, is_blind);
    if (known_sectors == page.sums.size()) return Verdict::torn;  // Even if its checksum fits.
    if (is_sound) return has_unknown_version ? Verdict::whole : Verdict::foreign;
    if (has_unknown_version && (known_sectors > 0 || page.is_zero)) return Verdict::likely_torn;
    if (has_checksum() || page.is_zero) return Verdict::damaged;
    if (has_unknown_version) return Verdict::whole;
    has_mixed_page_ |= has_fresh_sector;
    return has_fresh_sector && !evidence_.has_other_inode ? Verdict::doubtful : Verdict::foreign;
  }

  const Scratch& scratch_;
  const Evidence& evidence_;
  FileCopies& file_;
  const Home& home_ = evidence_.trace.home;
  const std::uint64_t page_bytes_ = evidence_.chain.superblock.page_bytes;
  const BlockNumber block_count_;
  IoTarget target_ = file_.target;
  Sums zero_sums_;
  std::map<BlockNumber, History> histories_;
  const Entry announcement_{.kind = Kind::unwritten};
  std::map<BlockNumber, BlockNumber> unwritten_;  // Ranges that do not touch: from end to first.
  std::vector<BlockNumber> batch_;
  std::map<BlockNumber, Finding> findings_;  // Of the pages that are neither whole nor foreign.
  bool has_foreign_page_ = false;
  bool has_mixed_page_ = false;  // Of fresh sectors and unknown ones.
  bool has_proof_ = false;
  IoError io_error_;
};

}  // namespace

Result<void> repair(const Scratch& scratch, const Evidence& evidence, FileCopies& file,
                    const std::string& path, std::uint64_t file_bytes, bool may_write) {
  const auto error = [&](std::error_code code, std::optional<BlockNumber> block = {},
                         std::string detail = {}) {
    return evidence.copies.io.explain(
        code, {.operation = "repair", .path = path, .block = block, .detail = std::move(detail)});
  };
  Repair work(scratch, evidence, file, file_bytes);
  if (const IoError io_error = work.examine()) return error(io_error.code());
  if (const auto page_bytes = evidence.chain.superblock.page_bytes;
      page_bytes != file.target.page_bytes && !work.findings().empty()) {
    return error(Errc::invalid_argument, {},
                 text("a crash has torn its pages, which have ", page_bytes,
                      " bytes: open it in a pool with such pages first"));
  }
  for (const auto& [block, finding] : work.findings()) {
    using Source = Repair::Source;
    Source source = work.fetch(block, finding.verdict);
    if (const IoError io_error = work.take_failure()) return error(io_error.code(), block);
    if (source == Source::none && finding.is_zero && finding.verdict == Verdict::likely_torn)
      continue;  // Its write never began.
    if (!work.may_repair(finding)) source = Source::damaged;
    if (source == Source::found && !may_write) {
      return error(
          Errc::corrupt_page, block,
          "the page was torn by a crash: open the file for writing once, which repairs it");
    }
    if (source == Source::found) work.put_back(block);
    const IoError io_error = work.take_failure();
    if (io_error && !lacks_space(io_error.code())) return error(io_error.code(), block);
    if (io_error) file.refusal = io_error;
    if (source == Source::found && !io_error) {
      file.note_repair(block);
    } else {
      file.note_doubt(block, finding.would_be_served || io_error ? finding.sums : Sums());
    }
  }
  return {};
}

}  // namespace pageio::detail::double_write
