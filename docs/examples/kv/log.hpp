// The write-ahead log: records in order, durable on request.
//
// It has a small pool of its own, because the log hook must not use the pool that calls it. Two
// files take turns, so that one can be emptied while records go to the other. A flush
// always begins a new page, so a torn write cannot harm a record that was durable already.
#pragma once

#include <pageio/pageio.hpp>

#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kv {

using pageio::Lsn;  // Here, the bytes that were logged since the store was opened.

// Thread-safe, except as noted. After a failed flush every later one fails.
class Log {
 public:
  Log(const std::filesystem::path& store, const pageio::IoOptions& io, pageio::FileOptions options);

  // These two come first, on one thread: the records that the last run left; and, once their
  // changes are durable, their removal.
  [[nodiscard]] std::vector<std::string> read_all();
  void clear();

  [[nodiscard]] Lsn end() const;

  // Adds a record, in memory, and returns its end.
  Lsn append(std::string_view record);

  // Returns how far the log is durable, which is at least `lsn`.
  Lsn flush(Lsn lsn);

  // Flushes, and sends later records to the other file. False if that one is not empty yet.
  bool switch_files();

  // Empties the other file, if all its records lie before `needed_from`.
  void trim(Lsn needed_from);

  void close() { pool_.close().value(); }

 private:
  struct Segment {
    pageio::File file;
    std::uint64_t generation = 0;  // Greater in the later file.
    pageio::BlockNumber pages = 0;
  };

  static std::string read_bytes(Segment& segment);
  static void write_bytes(Segment& segment, std::string_view bytes);
  static void empty(Segment& segment);
  void flush_locked();

  pageio::BufferPool pool_;

  std::mutex flush_mutex_;           // Guards the next four, and comes before `append_mutex_`.
  std::array<Segment, 2> segments_;  // The current one is last.
  std::optional<Lsn> previous_end_;  // Of the other one, unless it is empty.
  Lsn durable_ = 0;
  std::exception_ptr failure_;

  mutable std::mutex append_mutex_;
  std::string unflushed_;
  Lsn end_ = 0;
};

}  // namespace kv
