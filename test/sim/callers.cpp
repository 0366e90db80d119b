#include "sim/callers.hpp"

#include <algorithm>

#include "sim/scenarios.hpp"
#include "support/labels.hpp"

namespace pageio::sim {

Callers::Callers(test::History& history, const test::HistoryOptions& options)
    : history_(history), options_(options), uses_asio_(prng().below(3) == 0) {
  // A thread pins two pages at most. With Asio it pins four, and cancelled calls keep theirs a
  // while.
  if (options.frames <= options.threads * (uses_asio_ ? 8 : 2)) {
    allowed_errors.insert(Errc::pool_exhausted);
  }
}

void Callers::run(std::size_t steps) {
  on_threads(options_.threads, [&](std::size_t thread) {
    for (std::size_t step = 0; step < steps; step += options_.threads) {
      try {
        take_step(thread);
      } catch (const BadResultAccess& failure) {
        if (!allowed_errors.contains(failure.error().code())) throw;
      }
      note_progress();
    }
  });
}

void Callers::take_step(std::size_t thread) {
  const std::uint64_t choice = prng().below(100);
  if (choice < 8) {
    history_.check_oldest_lsn();
  } else if (choice < 14) {
    scan_any_file();
  } else if (choice < 15) {
    (void)history_.pool().stats();
    (void)history_.pool().requests_in_flight();
    (void)history_.pool().resident_pages();
  } else if (uses_asio_ && choice < 35) {
    use_pages_asynchronously();
  } else if (uses_asio_ && choice < 43) {
    scan_asynchronously();
  } else {
    history_.step(thread);
  }
}

void Callers::scan_any_file() {
  const std::size_t table = any_table();
  std::vector<BlockNumber> blocks;
  ReadStream stream = any_stream(table, blocks);
  if (prng().coin()) {
    (void)stream.next();
    stream.reset();
  }
  std::size_t results = 0;
  for (; std::optional<Result<Pin>> pin = stream.next(); ++results) {
    *pin ? history_.verify_page(table, std::move(**pin).read()) : judge(pin->error().code(), table);
  }
  test::require(results == blocks.size(), "a stream did not give one result for each block");
}

void Callers::judge(std::error_code code, std::size_t table) const {
  if (!code || allowed_errors.contains(code)) return;
  if (table != 0 && (code == Errc::out_of_range || code == Errc::closed)) return;
  throw std::logic_error("a call failed without cause: " + code.message());
}

std::size_t Callers::any_table() const {
  return prng().coin() ? 0 : 1 + prng().below(options_.threads);
}

BlockNumber Callers::any_block(std::size_t table) const {
  return prng().below(table == 0 ? options_.pages : options_.pages / 3);
}

ReadStream Callers::any_stream(std::size_t table, std::vector<BlockNumber>& blocks) const {
  blocks.resize(1 + prng().below(16));
  for (BlockNumber& block : blocks) block = any_block(table);
  if (prng().coin()) std::ranges::sort(blocks);
  const StreamOptions options{.io_concurrency = one_of({0U, 2U, 256U}), .ordered = prng().coin()};
  ReadStream stream;
  history_.with_file(table, [&](const File& file) {
    Result<ReadStream> made = file.stream(blocks, options);
    if (made) {
      stream = *std::move(made);
    } else {
      judge(made.error().code(), table);
      blocks.clear();
    }
  });
  return stream;
}

}  // namespace pageio::sim
