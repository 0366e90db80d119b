#include "log.hpp"

#include <optional>
#include <stdexcept>
#include <utility>

#include "codec.hpp"

namespace kv {
namespace {

using namespace pageio;

constexpr std::string_view log_format = "kvl1";
constexpr std::size_t log_bytes_per_page = content_bytes - log_format.size() - 8 - 8 - 2;
constexpr BlockNumber log_growth_pages = 64;

}  // namespace

Log::Log(const std::filesystem::path& store, const IoOptions& io, FileOptions options)
    : pool_(BufferPool::open({.pool_bytes = 256 * page_bytes, .page_bytes = page_bytes, .io = io})
                .value()) {
  options.repair_torn_pages = false;
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    options.checksum = Checksum::crc32c(/*offset=*/0, /*salt=*/i + 1);
    segments_[i].file =
        pool_.open_file(store.string() + ".log" + std::to_string(i), options).value();
  }
  // A process that was killed may have left records in the page cache alone, and recovery must not
  // store changes that a power cut could still take out of the log.
  pool_.checkpoint().value();
}

std::vector<std::string> Log::read_all() {
  std::array bytes{read_bytes(segments_[0]), read_bytes(segments_[1])};
  if (segments_[0].generation > segments_[1].generation) {
    std::swap(segments_[0], segments_[1]);
    std::swap(bytes[0], bytes[1]);
  }
  std::vector<std::string> records;
  for (const std::string& of_file : bytes) {
    for (Decoder in{of_file}; in.has_text();) records.emplace_back(in.text());
  }
  return records;
}

// The log ends at the first page that is torn or was never written. Each page says how many were
// durable before its flush, which tells that end from damage.
std::string Log::read_bytes(Segment& segment) {
  std::string bytes;
  ReadStream pages =
      segment.file.stream(BlockRange::between(0, segment.file.block_count())).value();
  while (std::optional<Result<Pin>> pin = pages.next()) {
    if (!*pin && pin->error().code() == Errc::corrupt_page) continue;
    const ReadGuard page = std::move(*pin).value().read();
    Decoder in{content_of(page.bytes())};
    if (in.take(log_format.size()) != log_format) continue;
    segment.generation = in.number<std::uint64_t>();
    if (in.number<BlockNumber>() > segment.pages) {
      throw std::runtime_error(segment.file.path().string() + " block " +
                               std::to_string(segment.pages) + ": the log is damaged");
    }
    if (page.block() != segment.pages) continue;
    bytes += in.text();
    ++segment.pages;
  }
  return bytes;
}

void Log::clear() {
  // The earlier first: replayed alone, it would take pages back in time.
  for (Segment& segment : segments_) empty(segment);
  segments_[1].generation = 1;
}

Lsn Log::end() const {
  const std::scoped_lock lock(append_mutex_);
  return end_;
}

Lsn Log::append(std::string_view record) {
  const std::string framed = Encoder().text(record).bytes;
  const std::scoped_lock lock(append_mutex_);
  unflushed_ += framed;
  return end_ += framed.size();
}

Lsn Log::flush(Lsn lsn) {
  const std::scoped_lock lock(flush_mutex_);
  if (durable_ < lsn) flush_locked();  // Else the flush that we waited for took our records along.
  return durable_;
}

void Log::flush_locked() {
  if (failure_) std::rethrow_exception(failure_);
  std::unique_lock lock(append_mutex_);
  const std::string bytes = std::exchange(unflushed_, {});
  lock.unlock();
  try {
    write_bytes(segments_[1], bytes);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  durable_ += bytes.size();
}

void Log::write_bytes(Segment& segment, std::string_view bytes) {
  const BlockNumber durable_pages = segment.pages;
  for (std::size_t at = 0; at < bytes.size(); at += log_bytes_per_page) {
    if (segment.pages == segment.file.block_count()) segment.file.extend(log_growth_pages).value();
    Encoder out{std::string(log_format)};
    out.number(segment.generation).number(durable_pages).text(bytes.substr(at, log_bytes_per_page));
    const WriteGuard page = segment.file.overwrite(segment.pages++).value();
    set_content(page.bytes(), out.bytes);
  }
  segment.file.flush().value();
}

bool Log::switch_files() {
  const std::scoped_lock lock(flush_mutex_);
  if (previous_end_) return false;
  flush_locked();
  std::swap(segments_[0], segments_[1]);
  segments_[1].generation = segments_[0].generation + 1;
  previous_end_ = durable_;
  return true;
}

void Log::trim(Lsn needed_from) {
  const std::scoped_lock lock(flush_mutex_);
  if (!previous_end_ || *previous_end_ > needed_from) return;
  empty(segments_[0]);
  previous_end_.reset();
}

void Log::empty(Segment& segment) {
  segment.file.truncate(0).value();
  segment.file.flush().value();
  segment.pages = 0;
}

}  // namespace kv
