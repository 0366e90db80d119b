#include "store.hpp"

#include <algorithm>
#include <stdexcept>

namespace kv {
namespace {

using namespace pageio;

// The log's files are made first, so a store that exists has them.
FileOptions file_options(const std::filesystem::path& path, const Options& options) {
  const bool is_new = !std::filesystem::exists(path);
  if (is_new && !options.create) throw std::runtime_error(path.string() + ": no such store");
  return {.mode = is_new ? OpenMode::create : OpenMode::read_write,
          .direct = options.direct,
          .checksum = Checksum::crc32c(/*offset=*/0),
          .repair_torn_pages = !options.page_images};
}

BufferPool open_pool(const std::filesystem::path& path, const Options& options, Log& log) {
  const LogHook flush_log = [&log](Lsn lsn) -> Result<Lsn> { return log.flush(lsn); };
  return BufferPool::open({.pool_bytes = options.pool_bytes,
                           .page_bytes = page_bytes,
                           .io = options.io,
                           .flush_log = flush_log,
                           .background_writer = options.background_writer,
                           .double_write_path = path.string() + ".copies"})
      .value();
}

void check_size(const char* what, std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return;
  throw std::length_error(std::string(what) + " has " + std::to_string(text.size()) +
                          " bytes, and may have " + std::to_string(limit));
}

}  // namespace

Store::Store(const std::filesystem::path& path, const Options& options)
    : Store(path, options, file_options(path, options)) {}

Store::Store(const std::filesystem::path& path, const Options& options, FileOptions files)
    : checkpoint_after_bytes_(options.checkpoint_after_bytes),
      log_(path, options.io, files),
      pool_(open_pool(path, options, log_)),
      journal_(log_, options.page_images) {
  const std::vector<std::string> records = log_.read_all();
  if (files.mode == OpenMode::create && !records.empty()) {
    throw std::runtime_error(path.string() + " is missing, but its .log0 and .log1 have changes: " +
                             "put it back, or delete them too");
  }
  file_ = pool_.open_file(path, files).value();
  Journal::redo(file_, records);
  pool_.checkpoint().value();
  log_.clear();
  tree_.plant();
  commit();  // Before a split can lengthen a file that has no root.
}

void Store::put(std::string_view key, std::string_view value) {
  check_size("the key", key, max_key_bytes);
  check_size("the value", value, max_value_bytes);
  // In turn, the log moves on to its other file, and a checkpoint frees the one that it left.
  if (Lsn due = next_chore_;
      due <= log_.end() &&
      next_chore_.compare_exchange_strong(due, log_.end() + (checkpoint_after_bytes_ / 2))) {
    if (!log_.switch_files()) checkpoint();
  }
  tree_.put(key, value);
}

void Store::checkpoint() {
  pool_.checkpoint().value();
  const Lsn end = log_.end();  // Read first: any change that the pool misses comes after it.
  log_.trim(std::min(end, pool_.oldest_dirty_lsn().value_or(end)));
}

void Store::close() {
  checkpoint();
  log_.switch_files();
  checkpoint();  // Both files of the log are now empty.
  pool_.close().value();
  log_.close();
}

}  // namespace kv
