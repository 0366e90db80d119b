// The members of History that deal with a disk's faults.
#include <algorithm>
#include <utility>

#include "support/files.hpp"
#include "support/history.hpp"
#include "support/labels.hpp"

namespace pageio::test {

History::Table& History::table_at(const std::filesystem::path& path) {
  const auto found =
      std::ranges::find(tables_, path, [&](const Table& table) { return path_of(table); });
  require(found != tables_.end(), "an error does not name its file");
  return *found;
}

void History::rewrite(Table& table, BlockNumber block) {
  change(table, table.file.overwrite(block).value(), /*was_read=*/false);
}

void History::recover(const Error& error) {
  Table& table = table_at(error.path());
  if (error.code() == Errc::corrupt_page) {
    rewrite(table, error.block().value_or(~BlockNumber{0}));
  } else if (error.operation().starts_with("sync") || error.code() == Errc::sync_failed) {
    require(!table.file.flush(), "invariant 10: a success followed a failed sync");
    reopen_and_redo(table);
  }
}

void History::recover_files() {
  for (Table& table : tables_) {
    // One that was opened while the disk was too full for its repair must be opened again.
    if (table.file.close()) {
      open(table);
      continue;
    }
    reopen_and_redo(table);
    table.file.flush().value();  // Until this, what it lost holds back the oldest dirty LSN.
  }
}

void History::reopen_and_redo(Table& table) {
  (void)table.file.discard();  // A failed `close` has closed it already.
  open(table);
  // A truncation that failed may have been left unfinished.
  in_new_epoch(table, [&] { table.file.truncate(table.versions.size()).value(); });
  const Lsn oldest = pool_.oldest_dirty_lsn().value_or(~Lsn{0});
  for (BlockNumber block = 0; block < table.versions.size(); ++block) {
    if (table.versions[block] >= oldest) rewrite(table, block);
  }
}

void History::excuse_lost_write(const std::filesystem::path& path, std::uint64_t offset,
                                std::uint64_t bytes) {
  for (std::uint64_t at = offset; at < offset + bytes; at += page_bytes) {
    lost_.insert({table_at(path).number, at / page_bytes});
  }
}

void History::scrub() {
  do {
    for (const auto [number, block] : std::exchange(lost_, {})) {
      if (block < tables_[number].versions.size()) rewrite(tables_[number], block);
    }
    checkpoint();
  } while (!lost_.empty());
  for (Table& table : tables_) {
    table.file.close().value();
    open(table);
    ReadStream pages = table.file.stream(BlockRange::between(0, table.versions.size())).value();
    while (auto pin = pages.next()) {
      const ReadGuard page = std::move(*pin).value().read();
      verify(table, page.block(), page.bytes());
    }
  }
}

void History::repair_and_require_whole_pages() {
  PoolOptions options = pool_options();
  options.io = {.method = Method::sync};  // The disk may have a fault in store.
  const BufferPool pool = BufferPool::open(options).value();
  for (const Table& table : tables_) {
    if (!exists(path_of(table))) continue;
    const File file = pool.open_file(path_of(table), file_options(table)).value();
    require(file.torn_pages().doubtful.empty(), "a power cut has left a page in doubt");
    for (BlockNumber block = 0; block < file.block_count(); ++block) {
      const Result<ReadGuard> page = file.read(block);
      require(page || page.error().code() != Errc::corrupt_page, "invariant 13: a page is torn");
      const Version version = Label::in(page.value().bytes()).version;
      Label{table.number, block, version}.require_in(page->bytes());
    }
  }
}

void History::verify_after_power_cut(const std::function<void()>& restore_power) {
  const Lsn oldest = pool_.oldest_dirty_lsn().value_or(~Lsn{0});
  (void)pool_.discard();  // It may have been closed.
  restore_power();
  watch_.throw_what_was_seen();
  if (options_.double_write_bytes > 0) repair_and_require_whole_pages();
  const os::Lock lock(checkpointed_mutex_);
  for (BlockNumber block = 0; block < checkpointed_.size(); ++block) {
    const Bytes page = pread_bytes(path_of(tables_[0]), block * page_bytes, page_bytes);
    const bool whole = file_options(tables_[0]).checksum.verify(page, block);
    require(whole ? Label::in(page).version >= checkpointed_[block]
                  : tables_[0].versions[block] > checkpointed_[block],
            "invariant 10: a page is older than its checkpoint, or torn without a later write");
  }
  for (const Table& table : tables_) {
    std::error_code absent;
    require(!table.size_is_durable() ||
                file_size(path_of(table), absent) == table.versions.size() * page_bytes,
            "invariant 10: a file's name or size was not durable");
    for (BlockNumber block = 0; block < table.versions.size(); ++block) {
      const Version version = table.versions[block];
      if (version == 0 ? table.size_is_durable() : version < oldest) verify_stored(table, block);
    }
  }
}

}  // namespace pageio::test
