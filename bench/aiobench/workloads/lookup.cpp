#include "aiobench/workloads/lookup.hpp"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <pageio/asio.hpp>

#include "aiobench/workloads/common/client.hpp"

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

}  // namespace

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

}  // namespace aiobench
