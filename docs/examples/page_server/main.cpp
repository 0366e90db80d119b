// Serves the pages of a file over a Unix socket, from one thread.
//
// A request is a block number: 8 bytes, little-endian. The answer is a status of one byte, a length
// of 4 bytes, little-endian, and then the page (status 0) or an error's message (status 1).
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/endian/arithmetic.hpp>

#include <pageio/asio.hpp>

#include <csignal>
#include <iostream>
#include <string>

namespace {

namespace asio = boost::asio;
using asio::use_awaitable;
using Protocol = asio::local::stream_protocol;

std::string answer(bool failed, std::string_view body) {
  const boost::endian::little_uint32_t length = static_cast<std::uint32_t>(body.size());
  return std::string(1, static_cast<char>(failed))
      .append(reinterpret_cast<const char*>(length.data()), sizeof length)
      .append(body);
}

// The page is copied, so that a slow client holds no latch.
asio::awaitable<std::string> answer_for(const pageio::File& file, pageio::BlockNumber block) {
  const auto [error, page] =
      co_await pageio::async_read(file, block, asio::as_tuple(use_awaitable));
  if (error) co_return answer(true, error.message());
  co_return answer(false,
                   {reinterpret_cast<const char*>(page.bytes().data()), page.bytes().size()});
}

// It ends with an exception when the client goes.
asio::awaitable<void> serve(Protocol::socket client, const pageio::File& file) {
  for (;;) {
    boost::endian::little_uint64_t block = 0;
    co_await asio::async_read(client, asio::buffer(block.data(), sizeof block), use_awaitable);
    const std::string bytes = co_await answer_for(file, block);
    co_await asio::async_write(client, asio::buffer(bytes), use_awaitable);
  }
}

asio::awaitable<void> accept_clients(Protocol::acceptor& acceptor, const pageio::File& file) {
  for (asio::steady_timer pause(acceptor.get_executor());;) {
    auto [error, client] = co_await acceptor.async_accept(asio::as_tuple(use_awaitable));
    if (error) {  // Out of descriptors, say, until a client goes.
      pause.expires_after(std::chrono::milliseconds(100));
      co_await pause.async_wait(use_awaitable);
    } else {
      asio::co_spawn(acceptor.get_executor(), serve(std::move(client), file), asio::detached);
    }
  }
}

void run(const char* path, const char* socket) {
  const pageio::BufferPool pool = pageio::BufferPool::open({.pool_bytes = 16 << 20}).value();
  const pageio::File file = pool.open_file(path).value();
  asio::io_context loop;
  asio::signal_set signals(loop, SIGINT, SIGTERM);
  signals.async_wait([&](auto /*error*/, int /*signal*/) { loop.stop(); });
  Protocol::acceptor acceptor(loop, Protocol::endpoint(socket));
  asio::co_spawn(loop, accept_clients(acceptor, file), asio::detached);
  std::cout << "serving " << file.block_count() << " pages\n" << std::flush;
  loop.run();
  std::filesystem::remove(socket);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: page-server FILE SOCKET\n";
    return 2;
  }
  run(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "page-server: " << error.what() << '\n';
  return 1;
}
