#include "support/history.hpp"

#include <stdexcept>
#include <string>
#include <utility>

#include "support/files.hpp"
#include "support/labels.hpp"
#include "support/unvalidated.hpp"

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
  PoolOptions watched = pool_options();
  watched.io = watch_.on(options.io);
  pool_ = BufferPool::open(watched).value();
}

PoolOptions History::pool_options() {
  return {.pool_bytes = options_.frames * page_bytes,
          .page_bytes = page_bytes,
          .io = options_.io,
          .flush_log = [this](Lsn lsn) { return flush_log(lsn); },
          .background_writer = options_.background_writer,
          .max_pool_bytes = options_.max_frames * page_bytes,
          .double_write_bytes = options_.double_write_bytes};
}

FileOptions History::file_options(const Table& table) const {
  return {.mode = OpenMode::create,
          .direct = options_.direct,
          .checksum = options_.checksums ? Checksum::crc32c(0, table.number) : Checksum::none(),
          .repair_torn_pages = options_.double_write_bytes > 0};
}

Result<Lsn> History::flush_log(Lsn lsn) {
  if (options_.flush_log) {
    if (auto flushed = options_.flush_log(); !flushed) return flushed.error();
  }
  watch_.note_log_durable(lsn);
  return lsn;
}

std::filesystem::path History::path_of(const Table& table) const {
  return options_.directory / ("table" + std::to_string(table.number));
}

void History::open(Table& table) {
  File file = pool_.open_file(path_of(table), file_options(table)).value();
  const std::scoped_lock lock(table.reopening);
  table.file = std::move(file);
}

void History::open_files() {
  for (Table& table : tables_) {
    if (!table.file.stream(BlockRange::between(0, 0))) open(table);
  }
  if (!tables_[0].versions.empty()) return;
  in_new_epoch(tables_[0], [&] { tables_[0].file.grow_to(options_.pages).value(); });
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
  } else if (choice < 89 && options_.max_frames > 0) {
    const std::size_t more =
        random() % 3 == 0 ? 0 : random() % (options_.max_frames - options_.frames + 1);
    unless_busy(pool_.resize((options_.frames + more) * page_bytes));
  } else if (choice < 97) {
    look_into(1 + (random() % options_.threads), random);
  } else {
    checkpoint_in_any_way(random);
  }
  watch_.throw_what_was_seen();
}

void History::verify(const Table& table, BlockNumber block, std::span<const std::byte> page) const {
  const bool may_be_stale = lost_.contains({table.number, block});
  Label{table.number, block, may_be_stale ? Label::in(page).version : table.versions[block].load()}
      .require_in(page);
}

void History::change(Table& table, WriteGuard page, bool was_read) {
  was_read ? verify(table, page.block(), page.bytes()) : Label().require_in(page.bytes());
  if (page.block() % 2 == 0) page.mark_dirty(log_end_);  // It is allowed, and not needed.
  const Label label{table.number, page.block(), ++log_end_};
  page.mark_dirty(label.version);
  label.write_to(page.bytes());
  table.versions[page.block()] = label.version;
}

// Returns the page's version, if the read validates. Other threads can come between the two halves.
std::optional<History::Version> History::look_optimistically(std::uint64_t table,
                                                             const OptimisticRead& page) {
  if (!page) return std::nullopt;
  constexpr std::size_t half = page_bytes / 2;
  std::array<std::byte, page_bytes> copy{};
  copy_unvalidated(page.bytes().first(half), copy);
  (void)page.validate();
  copy_unvalidated(page.bytes().subspan(half), std::span(copy).subspan(half));
  if (!page.validate()) return std::nullopt;
  const Label label{table, page.block(), Label::in(copy).version};
  label.require_in(copy);
  return label.version;
}

void History::use_pages(Table& table, Random& random) {
  const File& file = table.file;
  const BlockNumber block = random() % table.versions.size();
  const auto look = [&](const ReadGuard& page) { verify(table, block, page.bytes()); };
  switch (random() % 14) {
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
    case 5:
    case 6: {
      const bool waits = random() % 2 == 0;
      const OptimisticRead page =
          file.read_optimistic(block, waits ? IfLatched::wait : IfLatched::go_on).value();
      const std::optional<Version> seen = look_optimistically(table.number, page);
      const auto is_unchanged = [&](const auto& latched) {
        require(!latched || !seen || Label::in(latched->bytes()).version == seen,
                "a page was latched optimistically although it had changed");
        return latched.has_value();
      };
      if (const Result<ReadGuard> latched = waits ? page.read() : page.try_read();
          is_unchanged(latched))
        look(*latched);
      if (Result<WriteGuard> latched = waits ? page.write() : page.try_write();
          is_unchanged(latched)) {
        change(table, *std::move(latched), true);
      }
      break;
    }
    case 7: file.prefetch(some_blocks(table, random)).value(); break;
    case 8:
      if (std::optional<Pin> pin = file.try_pin(block)) look(std::move(*pin).read());
      break;
    case 9: {
      WriteGuard page = file.overwrite(block).value();
      Label{table.number, block, ~Version{0}}.write_to(page.bytes());
      page.abandon().value();
      break;
    }
    case 10: {
      WriteGuard page = file.write(block).value();
      verify(table, block, page.bytes());
      const Version version = Label::in(page.bytes()).version;
      if (random() % 2 == 0) break;
      ReadGuard shared = std::move(page).downgrade();
      look(shared);
      const auto seen =
          look_optimistically(table.number, std::move(shared).downgrade_to_optimistic());
      require(!seen || seen == version, "a writer came in during a downgrade");
      break;
    }
    default: change(table, file.write(block).value(), true);
  }
}

std::vector<BlockNumber> History::some_blocks(const Table& table, Random& random) {
  std::vector<BlockNumber> blocks(1 + (random() % 24));
  const bool sequential = random() % 2 == 0;
  BlockNumber next = random();
  for (BlockNumber& block : blocks)
    block = (sequential ? next++ : random()) % table.versions.size();
  return blocks;
}

void History::scan(const Table& table, Random& random) const {
  std::vector<BlockNumber> blocks = some_blocks(table, random);
  ReadStream stream = table.file.stream(blocks, {.all_needed = random() % 4 == 0}).value();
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
  switch (random() % 9) {
    case 0:
    case 1:
      if (wanted <= count) break;
      in_new_epoch(table, [&] {
        require(file.extend(wanted - count).value() == count, "extend gave the wrong block");
      });
      table.versions.resize(wanted);
      break;
    case 2:
    case 3:
      in_new_epoch(table, [&] { file.grow_to(wanted).value(); });
      table.versions.resize(std::max(count, wanted));
      break;
    case 4:
      in_new_epoch(table, [&] {
        const Result<void> cut = file.truncate(std::min(count, wanted));
        const std::error_code code = cut ? std::error_code() : cut.error().code();
        if (code != Errc::busy && code != Errc::closed && code != Errc::log_failed) {
          table.versions.resize(std::min(count, wanted));
        }
        unless_busy(cut);
      });
      break;
    case 5:
      in_new_epoch(table, [&] { file.flush().value(); });
      table.durable_epoch = table.size_epoch.load();
      break;
    case 6: unless_busy(file.drop_clean_pages()); break;
    case 7: file.write_back().value(); break;
    default: {
      bool is_closed = false;
      in_new_epoch(table, [&] { is_closed = unless_busy(table.file.close()); });
      if (!is_closed) break;
      table.durable_epoch = table.size_epoch.load();
      open(table);
    }
  }
  require(file.block_count() == table.versions.size(), "a file has the wrong size");
}

void History::in_new_epoch(Table& table, const std::function<void()>& call) {
  table.size_epoch = (table.size_epoch + 2) | 1;
  call();
  ++table.size_epoch;
}

void History::with_file(std::size_t table, const std::function<void(const File&)>& visit) {
  const std::shared_lock lock(tables_[table].reopening);
  visit(tables_[table].file);
}

void History::verify_page(std::size_t table, const ReadGuard& page) const {
  if (table == 0) {
    verify(tables_[0], page.block(), page.bytes());
  } else {  // Its owner may be doing anything to it, so only what it says of itself can be checked.
    Label{table, page.block(), Label::in(page.bytes()).version}.require_in(page.bytes());
  }
}

void History::look_into(std::size_t table, Random& random) {
  with_file(table, [&](const File& file) {
    const BlockNumber block = random() % (options_.pages / 4);
    if (random() % 2 == 0) {
      if (const auto page = file.read_optimistic(block)) look_optimistically(table, *page);
    }
    // It may fail, since the owner may have closed the file.
    if (random() % 4 == 0) (void)file.prefetch(BlockRange::between(block, options_.pages));
    const Result<ReadGuard> page = file.read(block);
    if (page ||
        (page.error().code() != Errc::out_of_range && page.error().code() != Errc::closed)) {
      verify_page(table, page.value());
    }
  });
}

void History::check_oldest_lsn() {
  const std::vector<Version> before(tables_[0].versions.begin(), tables_[0].versions.end());
  const Lsn oldest = pool_.oldest_dirty_lsn().value_or(~Lsn{0});
  const std::vector<Version> durable = watch_.durable_versions();
  for (BlockNumber block = 0; block < before.size(); ++block) {
    require(durable[block] >= before[block] || oldest < before[block],
            "the oldest dirty LSN has passed a change that is not durable");
  }
}

void History::checkpoint_in_any_way(Random& random) {
  CheckpointOptions options;
  if (random() % 3 == 0) options.bytes_per_second = options_.pages * page_bytes * 200;
  if (random() % 3 == 0) options.up_to_lsn = log_end_ - std::min<Lsn>(log_end_, random() % 16);
  std::stop_source stop;
  if (random() % 4 == 0) {
    options.stop_token = stop.get_token();
    options.on_progress = [&, calls_left = random() % 4](const CheckpointProgress&) mutable {
      if (calls_left-- == 0) stop.request_stop();
    };
  }
  checkpoint(options);
}

void History::checkpoint(const CheckpointOptions& options) {
  check_oldest_lsn();
  const std::vector<Version> before(tables_[0].versions.begin(), tables_[0].versions.end());
  std::vector<std::uint64_t> epochs(tables_.size());
  for (const Table& table : tables_) epochs[table.number] = table.size_epoch;
  const Result<void> outcome = pool_.checkpoint(options);
  if (!outcome && outcome.error().code() == std::errc::operation_canceled) {
    require(options.stop_token.stop_requested(), "a checkpoint stopped unasked");
    return;
  }
  outcome.value();
  for (Table& table : tables_) {
    if (epochs[table.number] % 2 == 0 && !options.up_to_lsn)
      table.durable_epoch = epochs[table.number];
  }
  const std::vector<Version> durable = watch_.durable_versions();
  const os::Lock lock(checkpointed_mutex_);
  for (BlockNumber block = 0; block < before.size(); ++block) {
    // A partial one promises nothing about the size, and so about a page that was never changed.
    if (options.up_to_lsn && (before[block] > *options.up_to_lsn || before[block] == 0)) continue;
    checkpointed_.resize(std::max<std::size_t>(checkpointed_.size(), block + 1));
    require(durable[block] >= before[block], "invariant 10: a checkpoint missed a change");
    checkpointed_[block] = std::max(checkpointed_[block], before[block]);
  }
}

void History::finish() {
  pool_.checkpoint().value();
  require(!pool_.oldest_dirty_lsn(), "a change is not durable after a checkpoint");
  pool_.close().value();
  watch_.throw_what_was_seen();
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
  require(file_options(table).checksum.verify(page, block), "a stored page is damaged");
  verify(table, block, page);
}

}  // namespace pageio::test
