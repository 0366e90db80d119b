#include "file/checksum_record.hpp"

#include <pageio/buffer_pool.hpp>

#include <bit>
#include <limits>
#include <sstream>
#include <utility>

#include "base/errors.hpp"
#include "checksum/checksum.hpp"
#include "os/file.hpp"
#include "os/file_io.hpp"
#include "os/memory.hpp"

namespace pageio::detail {
namespace {

constexpr const char* checksum_attribute = "user.pageio.checksum";

// Some pages may be damaged, so one that passes is enough. But one in 65,535 passes PostgreSQL's
// checksum by chance, so it does not try many.
constexpr int most_pages_tried = 16;

// A file may begin with any number of zeros. Making a record is not worth reading them all.
constexpr std::uint64_t most_reads_to_record = 16;

enum class Evidence : std::uint8_t { only_zeros, confirms, contradicts };

// Its reads are aligned for direct I/O, and for pages of any size.
Result<Evidence> evidence_for(const ChecksumRecord& record, int descriptor, const std::string& path,
                              std::uint64_t most_reads) {
  std::optional<std::uint64_t> data = os::next_data(descriptor, 0);
  if (!data) return Evidence::only_zeros;
  const os::Mapping buffer = os::Mapping::zeros(max_page_bytes);
  const iovec into{buffer.bytes().data(), max_page_bytes};
  int tried = 0;
  for (; data && most_reads > 0; --most_reads) {
    const std::uint64_t offset = *data / max_page_bytes * max_page_bytes;
    const std::int64_t bytes = os::read_at(descriptor, std::span(&into, 1), offset);
    if (bytes < 0) return system_error(static_cast<int>(-bytes), "read", path);
    for (std::size_t at = 0; at + record.page_bytes <= static_cast<std::size_t>(bytes);
         at += record.page_bytes) {
      const std::span<const std::byte> page = buffer.bytes().subspan(at, record.page_bytes);
      if (is_all_zero(page)) continue;
      if (record.checksum.verify(page, record.first_block + ((offset + at) / record.page_bytes)))
        return Evidence::confirms;
      if (++tried == most_pages_tried) return Evidence::contradicts;
    }
    data = std::cmp_equal(bytes, max_page_bytes)
               ? os::next_data(descriptor, offset + max_page_bytes)
               : std::nullopt;
  }
  return tried > 0 ? Evidence::contradicts : Evidence::only_zeros;
}

std::string in_words(const ChecksumRecord& record) {
  const Checksum& checksum = record.checksum;
  if (checksum == Checksum::none()) return "no checksum";
  return text(checksum.algorithm() == Checksum::Algorithm::crc32c
                  ? text("Checksum::crc32c(", checksum.offset(), ", ", checksum.salt(), ")")
                  : "Checksum::postgres()",
              ", first_block ", record.first_block, " and page_bytes ", record.page_bytes);
}

}  // namespace

std::optional<ChecksumRecord> ChecksumRecord::from_text(const std::string& text) {
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  std::string version;
  std::string algorithm;
  std::uint32_t offset = 0;
  std::uint64_t salt = 0;
  ChecksumRecord record;
  words >> version >> algorithm >> offset >> salt >> record.first_block >> record.page_bytes;
  record.checksum =
      algorithm == "crc32c" ? Checksum::crc32c(offset, salt) : Checksum::postgres_any_page();
  const bool is_valid = record.to_text() == text && std::has_single_bit(record.page_bytes) &&
                        record.page_bytes >= min_page_bytes &&
                        record.page_bytes <= max_page_bytes &&
                        offset <= record.page_bytes - record.checksum.field_bytes();
  return is_valid ? std::optional(record) : std::nullopt;
}

std::string ChecksumRecord::to_text() const {
  if (checksum == Checksum::none()) return {};
  return text("1 ", checksum.algorithm() == Checksum::Algorithm::crc32c ? "crc32c " : "postgres ",
              checksum.offset(), ' ', checksum.salt(), ' ', first_block, ' ', page_bytes);
}

Result<void> check_and_record(int descriptor, const std::string& path, ChecksumRecord wanted,
                              bool is_change) {
  wanted.checksum = of_any_page(wanted.checksum);
  std::string next = wanted.to_text();
  const std::optional<std::string> stored = os::attribute_of(descriptor, checksum_attribute);
  if (!stored || *stored == next) return {};

  if (const auto record = is_change ? std::nullopt : ChecksumRecord::from_text(*stored)) {
    const Result<Evidence> found =
        evidence_for(*record, descriptor, path, std::numeric_limits<std::uint64_t>::max());
    if (!found) return found.error();
    if (*found == Evidence::confirms) {
      return Error(Errc::invalid_argument,
                   {.operation = "open",
                    .path = path,
                    .detail = text("its pages have ", in_words(*record), ", and writing with ",
                                   in_words(wanted),
                                   " would spoil them: open it with its own settings, or set "
                                   "FileOptions::change_checksum")});
    }
  }
  if (!is_change && !next.empty() &&
      evidence_for(wanted, descriptor, path, most_reads_to_record)
              .value_or(Evidence::contradicts) == Evidence::contradicts) {
    next.clear();
  }
  if (next != *stored) os::set_attribute(descriptor, checksum_attribute, next);
  return {};
}

}  // namespace pageio::detail
