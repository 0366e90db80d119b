// The files of a PostgreSQL cluster that have checksums. It only reads, and needs no server.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace aiobench {

struct LsnRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

// What a cluster's control file says.
struct DataDirectory {
  // The one that `path` is, or lies in. Throws if its control file cannot be understood.
  static std::optional<DataDirectory> around(const std::filesystem::path& path);

  // global, base, and this cluster's part of each tablespace.
  [[nodiscard]] std::vector<std::filesystem::path> folders() const;

  // The OIDs of the tablespaces that `folders` lacks. A backup in tar files only lists them in
  // tablespace_map, and the server makes their links when it starts.
  [[nodiscard]] std::vector<std::string> unlinked_tablespaces() const;

  // Whether `path` is the root, or lies in global, base or a tablespace.
  [[nodiscard]] bool may_have_relations(const std::filesystem::path& path) const;

  std::filesystem::path root;
  std::uint32_t catalog_version = 0;
  std::uint32_t page_bytes = 0;
  std::uint32_t segment_pages = 0;
  // In a base backup, the WAL that recovery replays. It has an image of each page that it changes.
  std::optional<LsnRange> replayed{};
  bool has_checksums = false;
  bool was_shut_down = false;
  bool is_running = false;  // Or it crashed, and has not been started since.
};

// It is one even if it has lost its control file.
bool is_data_directory(const std::filesystem::path& folder);

// Whether it is a data directory, or one cluster's part of a tablespace.
bool is_root_of_data(const std::filesystem::path& folder);

// Whether a file or folder of a cluster holds pages, and is not temporary.
bool has_pages(const std::filesystem::path& name);

// The relation's number, if the file has the name of one of a relation's.
std::optional<std::uint64_t> filenode_of(const std::filesystem::path& file);

// A free space map or a visibility map, in which pages of zeros lie anywhere.
bool is_map(const std::filesystem::path& file);

// Files that pg_basebackup makes, in which pages do not lie at their own offsets.
bool is_tar_file(const std::filesystem::path& file);
bool is_incremental_file(const std::filesystem::path& file);

// PostgreSQL cuts a relation into files named N, N.1, N.2 and so on, and its checksums number the
// pages throughout. A file of another name that ends in such a number, as backup.2 does, is taken
// for a segment only if its first pages say so. A `segment_pages` of 0 stands for the usual 1 GiB.
std::uint64_t first_block_of_segment(const std::filesystem::path& file, std::uint64_t page_bytes,
                                     std::uint64_t segment_pages = 0);

// pg_checksums passes over a page whose header says that it is new. The server also wants the rest
// to be zeros.
bool claims_to_be_new(const std::filesystem::path& file, std::uint64_t offset);

// That of the page at `offset`.
std::uint64_t lsn_at(const std::filesystem::path& file, std::uint64_t offset);

}  // namespace aiobench
