// The double-write file as a chain of records. It knows nothing of what their entries mean.
//
// A record is appended, synced, and then sealed: a superblock says that the chain reaches that far.
// The seal needs no sync of its own. It tells a record that was damaged, after which newer copies
// may be missing, from one that a power cut tore before any of its pages was written home.
//
// Each header holds the checksum of the one before, and the first holds a random seed. So what an
// earlier chain or a failed append has left in the file can never pass for a record.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "file/directory.hpp"
#include "file/double_write/format.hpp"
#include "io/io.hpp"
#include "os/descriptor.hpp"

namespace pageio::detail::double_write {

// A part of the pool's shared memory, for headers and for pages on their way between files.
struct Scratch {
  static constexpr std::size_t bytes = 2 * max_header_bytes;

  [[nodiscard]] std::uint64_t header() const { return offset; }
  [[nodiscard]] std::uint64_t pages() const { return offset + max_header_bytes; }

  std::span<std::byte> memory;  // All of it.
  std::uint64_t offset;
};

// Not thread-safe.
class RecordFile {
 public:
  // Orders the records of all chains.
  struct Position {
    std::uint64_t chain = 0;
    std::uint64_t offset = 0;
  };

  RecordFile(Io& io, Scratch scratch, std::uint32_t page_bytes)
      : io_(io), scratch_(scratch), page_bytes_(page_bytes) {}
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile() { close(); }

  // Opens or creates the file, and calls `visit` for each entry of its chain. True if that chain is
  // whole. If not, the entries must be forgotten. Unless it also has our size of page,
  // `start_chain` must follow.
  Result<bool> open(const std::filesystem::path& path, DirectoryTable& directories,
                    const std::function<void(const Home&, const Entry&)>& visit);
  void close() noexcept;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint32_t stored_page_bytes() const { return superblock_.page_bytes; }
  // What `open` had to pass over.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  [[nodiscard]] Position end() const { return {chains_, tail_.offset}; }
  [[nodiscard]] std::uint64_t appended_bytes() const { return tail_.offset - carried_end_; }

  // Makes the entries durable. Each copy comes with `Entry::copy` set to its place in the shared
  // memory, and gets that in the file. After a failure they may or may not be there.
  IoError append(std::span<HomeEntry> entries);
  IoError seal();

  // Writes a new chain that has only these entries of the present one, and gives them their new
  // places. After a failure, the present one goes on. After a success, `commit_chain` must follow,
  // and be repeated until it succeeds; `append` does that too.
  IoError start_chain(std::span<HomeEntry> entries);
  IoError commit_chain();

  // Whether it may have the bytes of records that no longer hold. To be rid of those, start chains
  // until one is at the front, and then cut off the rest.
  [[nodiscard]] bool may_hold_old_records() const { return attached_ && may_hold_old_records_; }
  [[nodiscard]] bool chain_is_at_front() const { return superblock_.start == records_offset; }
  IoError cut_off_the_rest();

  // Reads a copy to that place in the shared memory.
  IoError read_copy(const Entry& entry, std::uint64_t memory_offset);

 private:
  struct Tail {
    std::uint64_t offset = records_offset;
    std::uint32_t checksum = 0;  // Of the last record.
  };

  Result<void> open_and_lock();
  Result<bool> read_superblocks();
  Result<bool> is_half_made();
  IoError adopt_chain();
  Result<bool> read_record(const std::function<void(const Home&, const Entry&)>& visit);
  IoError write_record(std::span<HomeEntry> entries, Tail& tail);
  IoError write_superblock();
  IoError move(IoOperation operation, std::uint64_t offset, std::uint64_t bytes,
               std::uint64_t memory_offset);
  IoError grow_to(std::uint64_t bytes);
  IoError resize(std::uint64_t bytes);
  IoError sync();
  [[nodiscard]] Error error(IoError io_error, const char* operation) const;

  Io& io_;
  const Scratch scratch_;
  const std::uint32_t page_bytes_;
  std::filesystem::path path_;
  os::Descriptor descriptor_;
  IoTarget target_;
  bool attached_ = false;
  bool was_open_to_others_ = false;  // It existed, and with more rights than we give it.
  std::string trouble_;
  std::uint64_t file_bytes_ = 0;
  bool size_is_durable_ = false;
  bool may_hold_old_records_ = false;

  Superblock superblock_;
  std::size_t next_superblock_ = 0;     // The other one is durable.
  bool superblock_is_written_ = false;  // So the next sync makes this one the durable one.
  int superblocks_due_ = 0;             // Those that do not name the present chain yet.
  std::uint64_t chains_ = 0;
  std::uint64_t carried_end_ = records_offset;
  Tail tail_;
};

}  // namespace pageio::detail::double_write
