#include "aiobench/run/data_files.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <map>
#include <set>

#include "aiobench/base/errors.hpp"
#include "aiobench/base/random.hpp"
#include "aiobench/base/units.hpp"
#include "aiobench/config/parameters.hpp"
#include "aiobench/postgres/data_directory.hpp"

namespace aiobench {
namespace {

namespace fs = std::filesystem;
using pageio::BufferPool;

constexpr std::size_t helper_pool_bytes = std::size_t{16} << 20;

// Removes a file when it goes out of scope, or when a signal ends the process before that.
class RemovedUnlessKept {
 public:
  explicit RemovedUnlessKept(fs::path path) : path_(std::move(path)) {
    doomed = path_.c_str();
    for (std::size_t i = 0; i < signals.size(); ++i) {
      previous_[i] = std::signal(signals[i], on_signal);
      if (previous_[i] == SIG_IGN) (void)std::signal(signals[i], SIG_IGN);
    }
  }
  RemovedUnlessKept(const RemovedUnlessKept&) = delete;
  RemovedUnlessKept& operator=(const RemovedUnlessKept&) = delete;
  ~RemovedUnlessKept() {
    remove();
    for (std::size_t i = 0; i < signals.size(); ++i) (void)std::signal(signals[i], previous_[i]);
  }

  void keep_as(const fs::path& name) {
    fs::rename(path_, name);
    doomed = nullptr;
  }

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};
  static inline std::atomic<const char*> doomed{nullptr};

  static void remove() {
    if (const char* path = doomed.exchange(nullptr)) ::unlink(path);
  }
  static void on_signal(int number) {
    remove();
    (void)std::signal(number, SIG_DFL);
    (void)std::raise(number);
  }

  fs::path path_;
  std::array<void (*)(int), signals.size()> previous_{};
};

BufferPool open_helper_pool(const Config& config) {
  return BufferPool::open({.pool_bytes = helper_pool_bytes,
                           .page_bytes = config.block_bytes,
                           .io = {.method = pageio::Method::sync}})
      .value();
}

std::string exact_size(std::uint64_t bytes) {
  const std::string rounded = format_size(bytes);
  return parse_size(rounded) == bytes ? rounded : std::to_string(bytes);
}

bool is_complete(const DataFile& data) {
  std::error_code absent;
  return fs::file_size(data.path, absent) == data.bytes;
}

void fill(std::span<std::byte> page, std::uint64_t offset) {
  for (std::size_t at = 0; at < page.size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random_bits(0, offset + at);
    std::memcpy(&page[at], &word, sizeof word);
  }
}

void write_pages(const pageio::File& file, std::uint64_t bytes, const Config& config,
                 Logger& logger) {
  const std::uint64_t pages = bytes / config.block_bytes;
  file.extend(pages).value();
  for (pageio::BlockNumber block = 0; block < pages; ++block) {
    if (block % 4096 == 0) logger.progress(fmt::format("writing: {}%", 100 * block / pages));
    const pageio::WriteGuard page = file.overwrite(block).value();
    fill(page.bytes(), block * config.block_bytes);
    // With a pd_upper of 0, `verify` would call the page damaged, as PostgreSQL would.
    if (config.checksum == pageio::Checksum::Algorithm::postgres) page.bytes()[14] |= std::byte{1};
  }
  logger.progress("syncing");
  file.flush().value();
}

void make(const DataFile& data, const Config& config, Logger& logger) {
  const fs::path partial = data.path.string() + ".partial";
  BufferPool pool = open_helper_pool(config);
  // The lock tells what a killed run left from what a live one is writing.
  pageio::FileOptions options{.mode = pageio::OpenMode::create,
                              .checksum = checksum_of_our_pages(config),
                              .repair_torn_pages = false};
  pageio::File file = pool.open_file(partial, options).value();
  RemovedUnlessKept unfinished(partial);
  if (file.size_bytes() > 0) {
    fs::remove(partial);
    options.mode = pageio::OpenMode::create_new;
    file = pool.open_file(partial, options).value();
  }

  write_pages(file, data.bytes, config, logger);
  unfinished.keep_as(data.path);
  pool.close().value();
}

}  // namespace

DataFile locate_data_file(const Experiment& experiment, const Config& config, std::size_t index) {
  if (experiment.files.empty()) {
    const std::uint64_t bytes = experiment.size_bytes / config.block_bytes * config.block_bytes;
    if (experiment.uses_scratch_file(config))
      return {.path = experiment.directory, .bytes = bytes, .is_ours = true};
    const std::string name =
        fmt::format("aiobench-{}-{}-{}.dat", exact_size(bytes), format_size(config.block_bytes),
                    label_of("checksum", config));
    return {.path = experiment.directory == "." ? fs::path(name) : experiment.directory / name,
            .bytes = bytes,
            .is_ours = true};
  }
  const fs::path& file = experiment.files[index];
  const BufferPool pool = open_helper_pool(config);
  const std::uint64_t bytes = pool.open_file(file, {.lock = false}).value().size_bytes();
  if (bytes == 0) fail("{}: the file is empty", file.string());
  if (bytes < config.block_bytes) {
    fail("{} block 0: the page is incomplete: the file has {} bytes, and a page {}", file.string(),
         bytes, config.block_bytes);
  }
  return {.path = file,
          .bytes = bytes,
          .first_block = config.checksum == pageio::Checksum::Algorithm::postgres
                             ? first_block_of_segment(file, config.block_bytes)
                             : 0,
          .number = experiment.files.size() > 1 ? index + 1 : 0};
}

void fill_scratch_file(const DataFile& data, const Config& config, Logger& logger) {
  const BufferPool pool = open_helper_pool(config);
  const pageio::FileOptions options{.mode = pageio::OpenMode::read_write,
                                    .checksum = checksum_of_our_pages(config),
                                    .repair_torn_pages = false};
  write_pages(pool.open_file(data.path, options).value(), data.bytes, config, logger);
}

void make_data_files(const Experiment& experiment, Logger& logger) {
  if (!experiment.files.empty()) return;
  std::map<fs::path, std::pair<DataFile, Config>> missing;
  std::set<std::pair<std::uint64_t, pageio::Checksum::Algorithm>> unnamed;
  std::uint64_t kept = 0;
  std::uint64_t scratch = 0;
  for (const Config& config : experiment.configs) {
    const DataFile data = locate_data_file(experiment, config);
    if (experiment.uses_scratch_file(config) && !config.workload->writes(config)) {
      if (unnamed.emplace(config.block_bytes, config.checksum).second) kept += data.bytes;
    } else if (experiment.uses_scratch_file(config)) {
      scratch = std::max(scratch, config.workload->scratch_bytes(config, data.bytes));
    } else if (!is_complete(data) && missing.try_emplace(data.path, data, config).second) {
      kept += data.bytes;
    }
  }
  const std::uint64_t needed = kept + scratch;
  if (needed == 0) {
    if (!experiment.study.empty()) logger.say("the data file exists, so no more room is needed");
    return;
  }

  const std::string directory = experiment.directory;
  std::error_code code;
  const std::uint64_t available = fs::space(experiment.directory, code).available;
  if (code) fail("{}: cannot keep data files there: {}", directory, code.message());
  if (needed > available) {
    fail(
        "no room for the data: it needs {}, and {} has {} free: lower --size, or choose another "
        "--dir",
        format_size(needed), directory, format_size(available));
  }
  logger.say(fmt::format("the data needs {} of the {} free in {}{}", format_size(needed),
                         format_size(available), directory,
                         missing.empty() ? "" : ", and is kept for later runs"));
  for (const auto& [path, wanted] : missing) {
    logger.say(fmt::format("making {}", path.string()));
    make(wanted.first, wanted.second, logger);
  }
}

}  // namespace aiobench
