#include "aiobench/workloads/common/client.hpp"

#include <utility>

#include "aiobench/measure/timing.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pg18_model.hpp"
#include "aiobench/workloads/workload.hpp"

namespace aiobench {
namespace {

pageio::ReadStream open_stream(const pageio::File& file, const Config& config,
                               const Visits& visits) {
  pageio::StreamOptions options{.combine_limit_bytes = config.combine_limit_bytes,
                                .max_gap_bytes = config.max_gap_bytes,
                                .ordered = config.ordered};
  options.io_concurrency = config.like_pg18
                               ? pg18::stream_depth(config)
                               : config.io_concurrency.value_or(options.io_concurrency);
  return std::visit([&](const auto& blocks) { return file.stream(blocks, options).value(); },
                    visits);
}

}  // namespace

void Client::visit(std::span<const std::byte> page) {
  digest += digest_of(page);
  spin_for(config_.work);
}

ScanClient::ScanClient(const pageio::File& file, const Config& config, const Visits& visits)
    : Client(config) {
  if (config.cache == Cache::warm) warming_ = open_stream(file, config, visits);
  stream_ = open_stream(file, config, visits);
}

void ScanClient::warm_up() {
  while (warming_.next()) {
  }
}

void ScanClient::run() {
  const std::uint64_t last = config_.workload->uses("stop_after") ? config_.stop_after : 0;
  std::uint64_t visits = 0;
  while (std::optional<pageio::Result<pageio::Pin>> pin = stream_.next()) {
    if (*pin) {
      consume(std::move(**pin));
      if (++visits == last) break;
      continue;
    }
    // Damage concerns one page. Anything else would only repeat itself.
    const std::error_code code = errors.emplace_back(pin->error()).code();
    if (code != pageio::Errc::corrupt_page && code != std::errc::io_error) break;
  }
}

void ScanClient::change(pageio::Pin pin) {
  pageio::WriteGuard page = std::move(pin).write().value();
  change_page(page.bytes());
  page.mark_dirty();
  set_word(page.bytes(), 0, 0);  // A checksum there depends on when the page was last read.
  visit(page.bytes());
}

void ScanClient::consume(pageio::Pin pin) {
  const pageio::ReadGuard page = std::move(pin).read();
  visit(page.bytes());
}

}  // namespace aiobench
