// The members of Callers that await pages.
#include "sim/callers.hpp"
#include "sim/event_loop.hpp"
#include "sim/scenarios.hpp"
#include "support/labels.hpp"

namespace pageio::sim {

void Callers::use_pages_asynchronously() {
  EventLoop loop;
  const std::size_t table = prng().coin() ? 0 : any_table();
  const auto verify = [&](const ReadGuard& page) { history_.verify_page(table, page); };
  const auto change = [&](WriteGuard page) { history_.change_shared_page(std::move(page)); };
  history_.with_file(table, [&](const File& file) {
    for (std::uint64_t count = 1 + prng().below(4); count > 0; --count) {
      const std::uint64_t choice = prng().below(16);
      if (choice == 0) {
        loop.checkpoint(history_.pool(), [] {});
      } else if (choice < 8 && table == 0) {
        loop.write(file, any_block(table), change);
      } else {
        loop.read(file, any_block(table), verify);
      }
    }
  });
  for (const std::error_code code : loop.cancel_some_and_run()) judge(code, table);
}

// A cancelled wait must leave its page for the next call, be that asynchronous or not.
void Callers::scan_asynchronously() {
  EventLoop loop;
  const std::size_t table = any_table();
  std::vector<BlockNumber> blocks;
  ReadStream stream = any_stream(table, blocks);
  std::multiset<BlockNumber> awaited(blocks.begin(), blocks.end());
  std::size_t failures = 0;
  bool has_ended = false;
  const auto take = [&](Pin pin) {
    has_ended = !pin;
    if (has_ended) return;
    test::require(!awaited.extract(pin.block()).empty(), "a stream gave a page too many");
    history_.verify_page(table, std::move(pin).read());
  };
  const auto note_failure = [&](std::error_code code) {
    judge(code, table);
    ++failures;
  };

  while (!has_ended) {
    const std::uint64_t choice = prng().below(24);
    if (choice == 0) return;  // A helper may still be in its callback.
    if (choice == 1) {
      stream.reset();
      awaited = {blocks.begin(), blocks.end()};
      failures = 0;
    } else if (choice < 5) {
      Result<Pin> pin = stream.next().value_or(Pin());
      pin ? take(*std::move(pin)) : note_failure(pin.error().code());
    } else {
      loop.next(stream, take);
      for (const std::error_code code : loop.cancel_some_and_run()) note_failure(code);
    }
  }
  test::require(awaited.size() == failures, "a stream did not give one result for each block");
}

}  // namespace pageio::sim
