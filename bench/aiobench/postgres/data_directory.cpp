#include "aiobench/postgres/data_directory.hpp"

#include <boost/crc.hpp>

#include <pageio/checksum.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;

// These are places in ControlFileData, of PostgreSQL's pg_control.h. What lies between its head and
// the constant that tests the format of floats differs among versions, so that is searched for.
constexpr std::size_t control_version_at = 8;
constexpr std::size_t catalog_version_at = 12;
constexpr std::size_t state_at = 16;
constexpr double float_format = 1234567.0;
constexpr std::size_t page_bytes_after_float = 8;
constexpr std::size_t segment_pages_after_float = 12;
constexpr std::size_t checksum_version_after_float = 44;
constexpr std::size_t control_bytes = 512;
constexpr std::uint32_t oldest_control_version = 942;   // PostgreSQL 9.5.
constexpr std::uint32_t newest_control_version = 1800;  // PostgreSQL 18.

constexpr std::size_t pd_upper_at = 14;  // In a page's header. It is 0 in a new page.

// Fewer at the end of the file.
std::string bytes_at(const fs::path& file, std::uint64_t offset, std::size_t count) {
  std::ifstream input(file, std::ios::binary);
  if (!input) fail_with_errno(file, "open");
  std::string bytes(count, '\0');
  input.seekg(static_cast<std::streamoff>(offset));
  input.read(bytes.data(), std::ssize(bytes));
  bytes.resize(static_cast<std::size_t>(input.gcount()));
  return bytes;
}

// The last such as 0/2000028 that follows `label`.
std::optional<std::uint64_t> lsn_after(std::string_view label, const std::string& text) {
  const std::size_t at = text.rfind(label);
  std::istringstream rest(at == std::string::npos ? "" : text.substr(at + label.size(), 20));
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  char slash = 0;
  return rest >> std::hex >> high >> slash >> low ? std::optional((high << 32) | low)
                                                  : std::nullopt;
}

// The LSN of a page of rubbish is mostly huge, so there must be an end even without a manifest.
std::optional<LsnRange> replayed_in_backup(const fs::path& root) {
  constexpr std::uint64_t most_wal_bytes = std::uint64_t{1} << 40;
  constexpr std::uint64_t text_bytes = 4096;
  const auto first =
      lsn_after("START WAL LOCATION: ", bytes_at(root / "backup_label", 0, text_bytes));
  if (!first) return std::nullopt;
  std::error_code absent;
  const std::uint64_t bytes = fs::file_size(root / "backup_manifest", absent);
  const std::string tail =
      absent ? ""
             : bytes_at(root / "backup_manifest", bytes - std::min(bytes, text_bytes), text_bytes);
  return LsnRange{*first, lsn_after(R"("End-LSN": ")", tail).value_or(*first + most_wal_bytes)};
}

DataDirectory read_control_file(const fs::path& root) {
  const fs::path path = root / "global/pg_control";
  std::string control = bytes_at(path, 0, control_bytes);
  const std::size_t float_at =
      control.find(std::bit_cast<std::array<char, 8>>(float_format).data(), 0, sizeof float_format);
  if (float_at == std::string::npos)
    fail("{}: it is damaged, or of another byte order", path.string());
  control.resize(2 * control_bytes);
  const auto word_at = [&](std::size_t offset) {
    std::uint32_t word = 0;
    std::memcpy(&word, &control[offset], sizeof word);
    return word;
  };
  const std::uint32_t version = word_at(control_version_at);
  if (version < oldest_control_version || version > newest_control_version) {
    fail("{}: its version is {}, and only those of PostgreSQL 9.5 to 18 are known", path.string(),
         version);
  }
  // PostgreSQL 10 put a nonce of 32 bytes before the CRC-32C, and 18 a flag.
  const std::size_t crc_at = float_at + checksum_version_after_float + 4 +
                             (version >= 1002 ? 32 : 0) + (version >= 1800 ? 4 : 0);
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(control.data(), crc_at);
  if (crc.checksum() != word_at(crc_at)) fail("{}: it is damaged: its CRC is wrong", path.string());
  const bool was_shut_down = word_at(state_at) == 1 || word_at(state_at) == 2;  // 2 is a standby's.
  const bool is_backup = fs::exists(root / "backup_label") && !fs::exists(root / "postmaster.pid");
  DataDirectory directory{.root = root,
                          .catalog_version = word_at(catalog_version_at),
                          .page_bytes = word_at(float_at + page_bytes_after_float),
                          .segment_pages = word_at(float_at + segment_pages_after_float),
                          .replayed = is_backup ? replayed_in_backup(root) : std::nullopt,
                          .has_checksums = word_at(float_at + checksum_version_after_float) != 0,
                          .was_shut_down = was_shut_down,
                          .is_running = !was_shut_down && !is_backup};
  if (!std::has_single_bit(directory.page_bytes) || directory.page_bytes < 1024 ||
      directory.page_bytes > 32768 || directory.segment_pages == 0) {
    fail("{}: it is damaged: its size of a page or a segment is not valid", path.string());
  }
  return directory;
}

}  // namespace

bool is_data_directory(const fs::path& folder) {
  std::error_code no;
  return fs::exists(folder / "global/pg_control", no) ||
         (fs::exists(folder / "PG_VERSION", no) && fs::exists(folder / "global", no));
}

// The latter has a name such as PG_18_202506291.
bool is_root_of_data(const fs::path& folder) {
  const std::string name = folder.filename();
  return is_data_directory(folder) ||
         (name.starts_with("PG_") && parse_count(name.substr(name.rfind('_') + 1)) > 200'000'000U);
}

std::optional<DataDirectory> DataDirectory::around(const fs::path& path) {
  // The deepest files lie in pg_tblspc/TABLESPACE/VERSION/DATABASE.
  fs::path folder = path;
  for (int depth = 0; depth <= 5; ++depth) {
    if (is_data_directory(folder)) return read_control_file(folder);
    folder = (fs::absolute(folder) / "..").lexically_normal();
  }
  return std::nullopt;
}

bool DataDirectory::may_have_relations(const fs::path& path) const {
  const fs::path inside = fs::absolute(path).lexically_normal().lexically_relative(
      fs::absolute(root).lexically_normal());
  const std::string folder = inside.empty() ? fs::path() : *inside.begin();
  return folder == "." || folder == "global" || folder == "base" || folder == "pg_tblspc";
}

std::vector<fs::path> DataDirectory::folders() const {
  const std::string major(trim(bytes_at(root / "PG_VERSION", 0, 16)));
  std::vector<fs::path> all{root / "global", root / "base"};
  for (const fs::directory_entry& link : fs::directory_iterator(root / "pg_tblspc")) {
    if (link.is_symlink() || link.is_directory())
      all.push_back(link.path() / fmt::format("PG_{}_{}", major, catalog_version));
  }
  return all;
}

// Each line has an OID, a space and a path. That path is not followed, because on the server's own
// host it leads to the live tablespace and not to the backup's.
std::vector<std::string> DataDirectory::unlinked_tablespaces() const {
  const fs::path path = root / "tablespace_map";
  if (!fs::exists(path)) return {};
  std::ifstream map(path);
  if (!map) fail_with_errno(path, "open");
  std::vector<std::string> unlinked;
  for (std::string oid, place; map >> oid && std::getline(map, place);) {
    if (!fs::exists(root / "pg_tblspc" / oid)) unlinked.push_back(oid);
  }
  return unlinked;
}

bool has_pages(const fs::path& name) {
  const std::string& text = name.native();
  return text != "pg_control" && text != "pg_filenode.map" && text != "PG_VERSION" &&
         text != "backup_manifest" && text != ".DS_Store" &&
         !text.starts_with("pg_internal.init") && !text.starts_with("pgsql_tmp");
}

// Such as 16384, 16384_vm.1, or t3_16384 for a temporary table.
std::optional<std::uint64_t> filenode_of(const fs::path& file) {
  if (file.has_extension() && !parse_count(file.extension().native().substr(1)))
    return std::nullopt;
  const std::string name = file.stem();
  std::string_view stem = name;
  for (const std::string_view fork : {"_fsm", "_vm", "_init"}) {
    if (stem.ends_with(fork)) stem.remove_suffix(fork.size());
  }
  if (stem.starts_with('t')) stem.remove_prefix(stem.find('_') + 1);
  return parse_count(stem);
}

bool is_map(const fs::path& file) {
  const std::string stem = file.stem();
  return stem.ends_with("_fsm") || stem.ends_with("_vm");
}

// The second test finds base.tar.gz and the like.
bool is_tar_file(const fs::path& file) {
  return file.extension() == ".tar" || file.stem().extension() == ".tar";
}

bool is_incremental_file(const fs::path& file) {
  return file.filename().native().starts_with("INCREMENTAL.");
}

std::uint64_t first_block_of_segment(const fs::path& file, std::uint64_t page_bytes,
                                     std::uint64_t segment_pages) {
  if (segment_pages == 0) segment_pages = (std::uint64_t{1} << 30) / page_bytes;
  const std::uint64_t segment = parse_count(trim(file.extension().native(), ".")).value_or(0);
  if (segment == 0 || segment > UINT32_MAX / segment_pages) return 0;
  const std::uint64_t first = segment * segment_pages;
  if (filenode_of(file)) return first;

  const std::string start = bytes_at(file, 0, 16 * page_bytes);
  int votes = 0;
  for (std::size_t block = 0; block < start.size() / page_bytes; ++block) {
    const auto page = std::as_bytes(std::span(start).subspan(block * page_bytes, page_bytes));
    votes += int{pageio::Checksum::postgres().verify(page, first + block)} -
             int{pageio::Checksum::postgres().verify(page, block)};
  }
  return votes > 0 ? first : 0;
}

bool claims_to_be_new(const fs::path& file, std::uint64_t offset) {
  return bytes_at(file, offset + pd_upper_at, 2) == std::string(2, '\0');
}

// Its two halves are words, the higher first.
std::uint64_t lsn_at(const fs::path& file, std::uint64_t offset) {
  std::array<std::uint32_t, 2> halves{};
  bytes_at(file, offset, sizeof halves).copy(reinterpret_cast<char*>(halves.data()), sizeof halves);
  return (std::uint64_t{halves[0]} << 32) | halves[1];
}

}  // namespace aiobench
