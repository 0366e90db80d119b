#include "support/history.hpp"

#include <stdexcept>
#include <string>
#include <utility>

#include "support/files.hpp"
#include "support/labels.hpp"

namespace pageio::test {
namespace {

// Pages that other threads have pinned just now are a good reason to refuse.
bool unless_busy(const Result<void>& outcome) {
  if (!outcome && outcome.error().code() == Errc::busy) return false;
  outcome.value();
  return true;
}

}  // namespace

History::History(const HistoryOptions& options) : options_(options), tables_(options.threads + 1) {
  for (std::size_t i = 0; i < tables_.size(); ++i) tables_[i].number = i;
  for (std::size_t i = 0; i < options.threads; ++i) randoms_.emplace_back((options.seed << 16) + i);
  watch_requests();
  pool_ = BufferPool::open({.pool_bytes = options.frames * page_bytes,
                            .page_bytes = page_bytes,
                            .io = tap_.on(options.io),
                            .flush_log = [this](Lsn lsn) { return log_durable_ = lsn; },
                            .background_writer = options.background_writer})
              .value();
}

void History::watch_requests() {
  tap_.keeps_requests = false;
  const auto for_each_label = [this](const IoRequest& request, auto visit) {
    if (request.operation != IoOperation::write) return;
    const std::scoped_lock lock(disk_mutex_);
    std::uint64_t start = request.offset;  // After a short write, it may lie within a page.
    for (const IoSegment& segment : request.segments) {
      for (std::uint64_t at = -start % page_bytes; at < segment.bytes; at += page_bytes) {
        const Label label = Label::in(tap_.memory.subspan(segment.offset + at));
        if (label.block != (start + at) / page_bytes) broken_rule_ = "a misplaced write";
        visit(PageName{label.table, label.block}, label.version);
      }
      start += segment.bytes;
    }
  };
  tap_.on_submit = [=, this](const IoRequest& request) {
    for_each_label(request, [&](PageName page, Version version) {
      if (version > log_durable_) broken_rule_ = "invariant 8: a page went before its log";
      if (!writing_.emplace(page, version).second) broken_rule_ = "invariant 9: two writes at once";
    });
  };
  tap_.on_completion = [=, this](const IoRequest& request, const IoCompletion& completion) {
    for_each_label(request, [&](PageName page, Version version) {
      const auto started = writing_.extract(page);
      if (!started || started.mapped() != version) broken_rule_ = "invariant 9: a write changed";
      if (completion.bytes > (page.block * page_bytes) - request.offset) written_[page] = version;
    });
  };
}

void History::throw_what_was_seen() {
  const std::scoped_lock lock(disk_mutex_);
  require(broken_rule_ == nullptr, broken_rule_);
}

std::filesystem::path History::path_of(const Table& table) const {
  return options_.directory / ("table" + std::to_string(table.number));
}

void History::open(Table& table) {
  File file = pool_
                  .open_file(path_of(table), {.mode = OpenMode::create,
                                              .direct = options_.direct,
                                              .checksum = Checksum::crc32c(0, table.number)})
                  .value();
  const std::scoped_lock lock(table.reopening);
  table.file = std::move(file);
}

void History::open_files() {
  for (Table& table : tables_) {
    if (!table.file.stream(BlockRange::between(0, 0))) open(table);
  }
  if (!tables_[0].versions.empty()) return;
  tables_[0].size_is_durable = false;
  tables_[0].file.grow_to(options_.pages).value();
  tables_[0].versions.resize(options_.pages);
}

void History::step(std::size_t thread) {
  Random& random = randoms_[thread];
  Table& own = tables_[thread + 1];
  const std::uint64_t choice = random() % 100;
  if (choice < 50) {
    use_pages(tables_[0], random);
  } else if (choice < 75) {
    if (!own.versions.empty()) use_pages(own, random);
  } else if (choice < 87) {
    manage(own, random);
  } else if (choice < 98) {
    look_into(tables_[1 + (random() % options_.threads)], random);
  } else {
    checkpoint();
  }
  throw_what_was_seen();
}

void History::verify(const Table& table, BlockNumber block, std::span<const std::byte> page) const {
  const bool may_be_stale = lost_.contains({table.number, block});
  Label{table.number, block, may_be_stale ? Label::in(page).version : table.versions[block].load()}
      .require_in(page);
}

void History::change(Table& table, WriteGuard page, bool was_read) {
  was_read ? verify(table, page.block(), page.bytes()) : Label().require_in(page.bytes());
  page.mark_dirty(log_end_);
  const Label label{table.number, page.block(), ++log_end_};
  page.mark_dirty(label.version);
  label.write_to(page.bytes());
  table.versions[page.block()] = label.version;
}

void History::use_pages(Table& table, Random& random) {
  const File& file = table.file;
  const BlockNumber block = random() % table.versions.size();
  const auto look = [&](const ReadGuard& page) { verify(table, block, page.bytes()); };
  switch (random() % 8) {
    case 0: scan(table, random); break;
    case 1: change(table, file.overwrite(block).value(), /*was_read=*/false); break;
    case 2: look(file.read(block).value()); break;
    case 3: {
      Pin pin = file.pin(block).value();
      if (Result<ReadGuard> page = pin.try_read()) {
        look(*page);
        pin = std::move(*page).unlatch();
      }
      if (Result<WriteGuard> page = pin.try_write()) change(table, *std::move(page), true);
      break;
    }
    case 4: {  // Latch coupling, in the order of the blocks.
      WriteGuard first = file.write(block).value();
      if (block + 1 < table.versions.size()) change(table, file.write(block + 1).value(), true);
      change(table, std::move(first), true);
      break;
    }
    default: change(table, file.write(block).value(), true);
  }
}

void History::scan(const Table& table, Random& random) const {
  std::vector<BlockNumber> blocks(1 + (random() % 24));
  const bool sequential = random() % 2 == 0;
  BlockNumber next = random();
  for (BlockNumber& block : blocks)
    block = (sequential ? next++ : random()) % table.versions.size();
  ReadStream stream = table.file.stream(blocks).value();
  blocks.resize(blocks.size() - (random() % 2 == 0 ? 0 : blocks.size() / 2));  // Abandons it.
  for (const BlockNumber block : blocks) {
    std::optional<Result<Pin>> pin = stream.next();
    if (!pin) throw std::logic_error("a stream ended early");
    const ReadGuard page = std::move(*pin).value().read();
    verify(table, block, page.bytes());
  }
}

void History::manage(Table& table, Random& random) {
  const File& file = table.file;
  const BlockNumber count = table.versions.size();
  const BlockNumber wanted = random() % (options_.pages / 2);
  const std::uint64_t choice = random() % 8;
  if (choice <= 4) table.size_is_durable = false;
  switch (choice) {
    case 0:
    case 1:
      if (wanted <= count) break;
      require(file.extend(wanted - count).value() == count, "extend gave the wrong block");
      table.versions.resize(wanted);
      break;
    case 2:
    case 3:
      file.grow_to(wanted).value();
      table.versions.resize(std::max(count, wanted));
      break;
    case 4: {
      const Result<void> cut = file.truncate(std::min(count, wanted));
      if (cut || cut.error().code() != Errc::busy) table.versions.resize(std::min(count, wanted));
      unless_busy(cut);
      break;
    }
    case 5:
      file.flush().value();
      table.size_is_durable = true;
      break;
    case 6: unless_busy(file.drop_clean_pages()); break;
    default:
      if (!unless_busy(table.file.close())) break;
      table.size_is_durable = true;
      open(table);
  }
  require(file.block_count() == table.versions.size(), "a file has the wrong size");
}

// Its owner may be doing anything to it, so only what a page says of itself can be checked.
void History::look_into(Table& table, Random& random) const {
  const std::shared_lock lock(table.reopening);
  const BlockNumber block = random() % (options_.pages / 4);
  const Result<ReadGuard> page = table.file.read(block);
  if (!page && (page.error().code() == Errc::out_of_range || page.error().code() == Errc::closed)) {
    return;
  }
  Label{table.number, block, Label::in(page.value().bytes()).version}.require_in(page->bytes());
}

void History::checkpoint() {
  const std::vector<Version> before(tables_[0].versions.begin(), tables_[0].versions.end());
  const Lsn oldest = pool_.oldest_dirty_lsn().value_or(~Lsn{0});
  {
    const std::scoped_lock lock(disk_mutex_);
    for (BlockNumber block = 0; block < before.size(); ++block) {
      require(written_[{0, block}] >= before[block] || oldest <= before[block],
              "the oldest dirty LSN has passed a change that was not written");
    }
  }
  pool_.checkpoint().value();
  for (Table& table : tables_) table.size_is_durable = true;
  const std::scoped_lock lock(disk_mutex_);
  for (BlockNumber block = 0; block < before.size(); ++block) {
    require(written_[{0, block}] >= before[block], "invariant 10: a checkpoint missed a change");
  }
  checkpointed_ = before;
}

void History::finish() {
  pool_.checkpoint().value();
  require(!pool_.oldest_dirty_lsn(), "a change is not durable after a checkpoint");
  pool_.close().value();
  throw_what_was_seen();
  for (const Table& table : tables_) {
    const std::filesystem::path path = path_of(table);
    require(file_size(path) == table.versions.size() * page_bytes, "a stored size is wrong");
    for (BlockNumber block = 0; block < table.versions.size(); ++block) {
      verify_stored(table, block);
    }
  }
}

void History::verify_stored(const Table& table, BlockNumber block) const {
  const Bytes page = pread_bytes(path_of(table), block * page_bytes, page_bytes);
  require(Checksum::crc32c(0, table.number).verify(page, block), "a stored page is damaged");
  verify(table, block, page);
}

}  // namespace pageio::test
