#include "aiobench/verify/verify.hpp"

#include <algorithm>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/measure/timing.hpp"
#include "aiobench/postgres/data_directory.hpp"
#include "aiobench/verify/targets.hpp"
#include "aiobench/workloads/common/rig.hpp"

namespace aiobench {
namespace {

// One stream runs across a batch of files. Each has a descriptor for that long.
constexpr std::size_t max_batch_files = 200;
constexpr std::uint64_t blocks_between_reports = 4096;

struct OpenTarget {
  const Target* target;
  pageio::File file;
};

// Walks over all blocks of a batch.
class Place {
 public:
  explicit Place(std::span<const OpenTarget> batch) : rest_(batch) {}

  // The tag is the file's place in the batch.
  std::optional<pageio::StreamItem> next() {
    for (; !rest_.empty(); rest_ = rest_.subspan(1), block_ = 0, ++index_) {
      if (block_ < rest_[0].file.block_count())
        return pageio::StreamItem{block_++, index_, &rest_[0].file};
    }
    return std::nullopt;
  }

 private:
  std::span<const OpenTarget> rest_;
  std::uint64_t index_ = 0;
  pageio::BlockNumber block_ = 0;
};

class Verifier {
 public:
  Verifier(const Experiment& experiment, Logger& logger)
      : config_(experiment.configs[0]),
        io_(io_options(config_, experiment.worker_path)),
        logger_(logger) {}

  Verification run(std::span<const std::filesystem::path> paths,
                   std::optional<std::uint64_t> filenode) {
    Targets targets = find_targets(paths, config_, filenode, logger_);
    for (std::string& problem : targets.problems) note(std::move(problem));
    for (const Target& target : targets.files) total_bytes_ += target.bytes;
    pageio::BufferPool pool;
    std::uint64_t page_bytes = 0;
    for (std::span<const Target> rest = targets.files; !rest.empty();) {
      if (std::exchange(page_bytes, rest[0].page_bytes) != rest[0].page_bytes) {
        pool = pageio::BufferPool::open({.page_bytes = page_bytes, .io = io_}).value();
      }
      std::vector<OpenTarget> batch = open_batch(pool, rest);
      read(pool, batch);
      // The pool reuses first the frames that were freed last. Closing the files backwards keeps
      // the frames in order, so that the next batch's merged reads get neighbouring memory.
      while (!batch.empty()) batch.pop_back();
    }
    logger_.progress({});
    found_.seconds = (now() - start_).count();
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_postgres() const {
    return config_.checksum == pageio::Checksum::Algorithm::postgres;
  }

  void note(std::string problem) {
    logger_.say(problem);
    found_.problems.push_back(std::move(problem));
  }

  // Under `sync`, only the page cache can read ahead.
  [[nodiscard]] pageio::Result<pageio::File> open(const pageio::BufferPool& pool,
                                                  const Target& target) const {
    pageio::FileOptions options{
        .direct = config_.direct && effective_method_ != pageio::Method::sync,
        .checksum = checksum_of(config_),
        .lock = false};
    if (is_postgres()) {
      options.first_block =
          first_block_of_segment(target.path, target.page_bytes, target.segment_pages);
    }
    pageio::Result<pageio::File> file = pool.open_file(target.path, options);
    if (file || file.error().code() != pageio::Errc::direct_io_unsupported) return file;
    options.direct = false;
    return pool.open_file(target.path, options);
  }

  // Takes at least one from the front of `rest`.
  std::vector<OpenTarget> open_batch(const pageio::BufferPool& pool,
                                     std::span<const Target>& rest) {
    std::vector<OpenTarget> batch;
    const std::uint64_t page_bytes = rest[0].page_bytes;
    for (; !rest.empty() && rest[0].page_bytes == page_bytes && batch.size() < max_batch_files;
         rest = rest.subspan(1)) {
      try {
        batch.push_back({rest.data(), open(pool, rest[0]).value()});
        ++found_.files;
      } catch (const pageio::BadResultAccess& failure) {
        // A second name of one file, or a low limit on descriptors, only ends the batch.
        const std::error_code code = failure.error().code();
        if (!batch.empty() &&
            (code == pageio::Errc::already_open || code == std::errc::too_many_files_open)) {
          break;
        }
        note(failure.error().message());
      } catch (const std::runtime_error& error) {
        note(error.what());
      }
    }
    return batch;
  }

  void read(const pageio::BufferPool& pool, const std::vector<OpenTarget>& batch) {
    pageio::ReadStream pages =
        pool.stream([ahead = Place(batch)]() mutable { return ahead.next(); }, {.all_needed = true})
            .value();
    Place place(batch);
    while (const std::optional<pageio::StreamItem> item = place.next()) {
      const Target& target = *batch[item->tag].target;
      std::optional<pageio::Result<pageio::Pin>> pin = pages.next();
      if (!pin) fail("{}: the stream ended before block {}", target.path, item->block);
      if (!*pin) add_bad(target, item->block, pin->error());
      follow_zeros(target, item->block, *pin && is_all_zeros(std::move(**pin).read()));
      found_.bytes += target.page_bytes;
      if (++found_.blocks % blocks_between_reports == 0) show_progress();
    }
    for (const auto& [target, file] : batch) {
      if (const std::uint64_t rest = file.size_bytes() % target->page_bytes; rest > 0) {
        found_.has_other_damage = true;
        note(fmt::format("{} block {}: the last page is incomplete: it has {} of {} bytes",
                         target->path, file.block_count(), rest, target->page_bytes));
      }
    }
  }

  static bool is_all_zeros(const pageio::ReadGuard& page) {
    return std::ranges::all_of(page.bytes(), [](std::byte each) { return each == std::byte{0}; });
  }

  // PostgreSQL extends a file by up to 64 pages of zeros, so a few at its end are usual. Others can
  // be too, after a crash or beside many writers, but a wiped page looks just the same. The last
  // pages of a segment lie before the next one's.
  void follow_zeros(const Target& target, pageio::BlockNumber block, bool is_zeros) {
    constexpr pageio::BlockNumber largest_extension = 64;
    if (block == 0) zeros_from_ = 0;
    found_.zero_blocks += is_zeros ? 1 : 0;
    if (is_zeros && block + 1 != target.bytes / target.page_bytes) return;
    const pageio::BlockNumber end = is_zeros ? block + 1 : block;
    const bool is_usual = is_zeros && zeros_from_ > 0 && end - zeros_from_ <= largest_extension &&
                          end != target.segment_pages;
    if (zeros_from_ < end && !is_map(target.path)) {
      const std::string run =
          fmt::format("{} blocks {} to {}: they are all zeros", target.path, zeros_from_, end - 1);
      if (is_usual) logger_.say(run + ", as is usual at the end of a table that has grown");
      if (!is_usual) note(run + ": they were never written, or have been wiped");
    }
    zeros_from_ = block + 1;
  }

  void add_bad(const Target& target, pageio::BlockNumber block, const pageio::Error& error) {
    if (error.code() == pageio::Errc::corrupt_page && target.replayed) {
      const std::uint64_t lsn = lsn_at(target.path, block * target.page_bytes);
      if (lsn >= target.replayed->first && lsn <= target.replayed->last) {
        ++found_.blocks_to_recover;
        note(fmt::format(
            "{} block {}: it was changed during the backup and is torn, and recovery will mend it",
            target.path, block));
        return;
      }
    }
    if (error.code() == pageio::Errc::corrupt_page && is_postgres() &&
        claims_to_be_new(target.path, block * target.page_bytes)) {
      found_.has_other_damage = true;
      note(fmt::format(
          "{} block {}: its header says that it is new, but it is not all zeros. pg_checksums "
          "does not count that, and the server refuses it",
          target.path, block));
      return;
    }
    ++found_.bad_blocks;
    logger_.tell(error.message());
    if (found_.bad.size() < max_listed_blocks)
      found_.bad.push_back({target.path, block, error.message()});
  }

  void show_progress() {
    const std::string line =
        fmt::format("{} of {} read", format_size(found_.bytes), format_size(total_bytes_));
    logger_.progress(line);
    if (now() - last_logged_ < Seconds(5)) return;
    last_logged_ = now();
    logger_.log_progress(line);
  }

  const Config& config_;
  const pageio::IoOptions io_;
  const pageio::Method effective_method_ = effective_method(io_);
  Logger& logger_;
  const Deadline start_ = now();
  Deadline last_logged_ = start_;
  std::uint64_t total_bytes_ = 0;
  pageio::BlockNumber zeros_from_ = 0;  // In the file that is being read.
  Verification found_;
};

}  // namespace

Verification verify(std::span<const std::filesystem::path> paths, const Experiment& experiment,
                    std::optional<std::uint64_t> filenode, Logger& logger) {
  return Verifier(experiment, logger).run(paths, filenode);
}

}  // namespace aiobench
