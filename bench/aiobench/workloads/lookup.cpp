// Point reads of random pages, by coroutines on one thread.
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <pageio/asio.hpp>

#include <algorithm>

#include "aiobench/base/random.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

namespace asio = boost::asio;
using LoopExecutor = asio::io_context::executor_type;

asio::awaitable<void, LoopExecutor> look_up_each(const pageio::File& file, const Config& config,
                                                 const BlockList& blocks, Measurement& run) {
  for (const pageio::BlockNumber block : blocks) {
    const auto [error, page] = co_await pageio::async_read(
        file, block, asio::as_tuple(asio::use_awaitable_t<LoopExecutor>()));
    if (error) {
      run.errors.emplace_back(error, pageio::Error::Context{"read", file.path(), block});
    } else {
      run.digest += digest_of(page.bytes());
      spin_for(config.work);
    }
  }
}

// Each client reads its blocks one after another. Sets the digest and the errors of `run`.
void look_up(const pageio::File& file, const Config& config, const AccessPattern& pattern,
             Measurement& run) {
  asio::io_context loop(1);
  run.digest = 0;
  for (const Visits& visits : pattern.clients) {
    asio::co_spawn(loop, look_up_each(file, config, std::get<BlockList>(visits), run),
                   asio::detached);
  }
  loop.run();
}

class Lookup final : public PoolWorkload {
 public:
  Lookup()
      : PoolWorkload({.name = "lookup",
                      .noun = "lookups",
                      .parameters = {"blocks"},
                      .shows_look_ahead = true}) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    BlockList blocks = sample_blocks(config.blocks, source.pages, source.seed);
    shuffle(blocks, ~source.seed);
    return share_out_list(config, blocks);
  }

  [[nodiscard]] Measurement measure(const Rig& rig, const Config& config,
                                    const AccessPattern& pattern,
                                    const std::function<void()>& before_timing) const override {
    Measurement result;
    if (config.cache == Cache::warm) look_up(rig.file, config, pattern, result);
    before_timing();
    const pageio::PoolStats before = rig.pool.stats();
    time_on_this_thread(result, [&] { look_up(rig.file, config, pattern, result); });
    add_difference(result, before, rig.pool.stats());
    return result;
  }
};

}  // namespace

void register_lookup(Workloads& all) { all.push_back(std::make_unique<Lookup>()); }

}  // namespace aiobench
