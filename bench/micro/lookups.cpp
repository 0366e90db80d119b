// Random point reads, cold and direct, 256 at a time: through pageio's coroutines, through Asio's
// own files, and by a pool of threads. Only pageio's are cached and verified.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/random_access_file.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fcntl.h>
#include <unistd.h>

#include "aiobench/base/errors.hpp"
#include "aiobench/measure/method_tap.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"
#include "micro/suite.hpp"

namespace micro {
namespace {

namespace asio = boost::asio;
using aiobench::BlockList;

const aiobench::Config lookups{.method = pageio::Method::io_uring,
                               .workload = aiobench::workload_named("lookup"),
                               .pool_bytes = std::uint64_t{128} << 20,
                               .direct = true,
                               .clients = 256};

struct DirectFile {
  DirectFile() : descriptor(::open(data_file().path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC)) {
    if (descriptor < 0) aiobench::fail_with_errno(data_file().path, "open");
  }
  DirectFile(const DirectFile&) = delete;
  DirectFile& operator=(const DirectFile&) = delete;
  ~DirectFile() { ::close(descriptor); }

  int descriptor;
};

void rethrow(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

// `run(pattern)` does all the lookups once.
template <class Run>
void time_lookups(benchmark::State& state, Run run) try {
  const aiobench::AccessPattern pattern =
      make_pattern(lookups, {data_file().bytes / page_bytes, /*seed=*/1});
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(run(pattern).count());
  count_pages(state, iterations(state) * pattern.distinct_pages);
} catch (const std::exception& error) {
  state.SkipWithError(error.what());
}

void with_pageio(benchmark::State& state) {
  time_lookups(state, [](const aiobench::AccessPattern& pattern) {
    return measure(aiobench::Rig::open(lookups, data_file()).value(), lookups, pattern).wall;
  });
}

// `client(blocks, page)` gives a coroutine. Their pages are an idle pool's, which are huge ones.
template <class Client>
aiobench::Seconds run_clients(asio::io_context& loop, const aiobench::AccessPattern& pattern,
                              Client client) {
  aiobench::MethodTap tap;
  const aiobench::Rig idle = aiobench::Rig::open(lookups, data_file(), tap.on({})).value();
  for (std::size_t i = 0; i < pattern.clients.size(); ++i) {
    const std::span page = tap.memory.subspan(i * page_bytes, page_bytes);
    asio::co_spawn(loop, client(std::get<BlockList>(pattern.clients[i]), page), rethrow);
  }
  return aiobench::time_of([&] { loop.run(); });
}

// A file object has one request in flight at a time, so each client gets its own.
asio::awaitable<void> read_with_asio(int descriptor, const BlockList& blocks,
                                     std::span<std::byte> page) {
  asio::random_access_file file(co_await asio::this_coro::executor, ::dup(descriptor));
  for (const pageio::BlockNumber block : blocks) {
    co_await file.async_read_some_at(block * page_bytes, asio::buffer(page.data(), page.size()),
                                     asio::use_awaitable);
    benchmark::DoNotOptimize(aiobench::digest_of(page));
  }
}

void with_asio_files(benchmark::State& state) {
  time_lookups(state, [](const aiobench::AccessPattern& pattern) {
    const DirectFile file;
    asio::io_context loop(1);
    return run_clients(loop, pattern, [&](const BlockList& blocks, std::span<std::byte> page) {
      return read_with_asio(file.descriptor, blocks, page);
    });
  });
}

asio::awaitable<void> pread_page(int descriptor, pageio::BlockNumber block,
                                 std::span<std::byte> page) {
  if (::pread(descriptor, page.data(), page.size(), static_cast<off_t>(block * page_bytes)) < 0) {
    aiobench::fail_with_errno(data_file().path, "read");
  }
  co_return;
}

asio::awaitable<void> read_on(asio::thread_pool& threads, int descriptor, const BlockList& blocks,
                              std::span<std::byte> page) {
  for (const pageio::BlockNumber block : blocks) {
    co_await asio::co_spawn(threads, pread_page(descriptor, block, page), asio::use_awaitable);
    benchmark::DoNotOptimize(aiobench::digest_of(page));
  }
}

void with_threads(benchmark::State& state) {
  time_lookups(state, [&](const aiobench::AccessPattern& pattern) {
    const DirectFile file;
    asio::io_context loop(1);
    asio::thread_pool threads(static_cast<std::size_t>(state.range(0)));
    return run_clients(loop, pattern, [&](const BlockList& blocks, std::span<std::byte> page) {
      return read_on(threads, file.descriptor, blocks, page);
    });
  });
}

}  // namespace

void register_lookups() {
  for (auto* added : {benchmark::RegisterBenchmark("lookup/pageio", with_pageio),
                      benchmark::RegisterBenchmark("lookup/random_access_file", with_asio_files),
                      benchmark::RegisterBenchmark("lookup/pread_threads", with_threads)
                          ->Arg(16)
                          ->Arg(64)
                          ->Arg(256)}) {
    added->UseManualTime()->Unit(benchmark::kMillisecond);
  }
}

}  // namespace micro
