#include "store.hpp"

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
          .checksum = Checksum::crc32c(/*offset=*/0)};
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
      pool_(BufferPool::open({.pool_bytes = options.pool_bytes,
                              .page_bytes = page_bytes,
                              .io = options.io,
                              .flush_log = [this](Lsn lsn) { return log_.flush(lsn); },
                              .background_writer = options.background_writer})
                .value()) {
  const std::vector<std::string> records = log_.read_all();
  if (files.mode == OpenMode::create && !records.empty()) {
    throw std::runtime_error(path.string() + " is missing, but its .log0 and .log1 have changes: " +
                             "put it back, or delete them too");
  }
  file_ = pool_.open_file(path, files).value();
  for (const std::string& record : records) Journal::redo(file_, record);
  pool_.checkpoint().value();
  log_.clear();
  tree_.plant();
  commit();  // Before a split can lengthen a file that has no root.
}

void Store::put(std::string_view key, std::string_view value) {
  check_size("the key", key, max_key_bytes);
  check_size("the value", value, max_value_bytes);
  if (last_checkpoint_ + checkpoint_after_bytes_ <= log_.end()) {
    const std::unique_lock lock(checkpoint_mutex_, std::try_to_lock);
    if (lock) checkpoint_locked();
  }
  tree_.put(key, value);
}

void Store::checkpoint() {
  const std::scoped_lock lock(checkpoint_mutex_);
  checkpoint_locked();
}

void Store::checkpoint_locked() {
  if (!previous_log_needed_) journal_.switch_files();
  previous_log_needed_ = true;
  pool_.checkpoint().value();
  log_.empty_previous_file();
  previous_log_needed_ = false;
  last_checkpoint_ = log_.end();
}

void Store::close() {
  checkpoint();
  pool_.close().value();
  log_.close();
}

}  // namespace kv
