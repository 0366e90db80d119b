#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <boost/endian/arithmetic.hpp>
#include <boost/endian/conversion.hpp>

#include <csignal>
#include <future>

#include "support/shell.hpp"

namespace pageio::test {
namespace {

using PageServer = Shell;

class PageClient {
 public:
  explicit PageClient(const std::filesystem::path& socket) { socket_.connect(socket.string()); }

  // All of the request, or only its first bytes.
  void ask(BlockNumber block, std::size_t bytes = 8) {
    const boost::endian::little_uint64_t request = block;
    boost::asio::write(socket_, boost::asio::buffer(request.data(), bytes));
  }

  // With its status.
  std::pair<int, std::string> answer() {
    std::array<unsigned char, 5> head{};
    boost::asio::read(socket_, boost::asio::buffer(head));
    std::string body(boost::endian::load_little_u32(&head[1]), '\0');
    boost::asio::read(socket_, boost::asio::buffer(body));
    return {head[0], body};
  }

 private:
  boost::asio::io_context context_;
  boost::asio::local::stream_protocol::socket socket_{context_};
};

TEST_F(PageServer, ServesManyClientsOfWhichSomeLeaveEarly) {
  constexpr BlockNumber pages = 3000;  // More than its pool holds.
  make_pages(dir / "table", pages, 8192, {});
  const std::string table = read_text(dir / "table");
  evict_from_page_cache(dir / "table");
  auto server = std::async(std::launch::async, [&] {
    return shell("exec sh -c 'echo $$ >id; exec \"$0\" table socket' '" PAGE_SERVER "'");
  });
  wait_until([&] { return read_text(logs / "out").starts_with("serving"); });

  on_threads(40, [&](std::size_t index) {
    PageClient client(dir / "socket");
    for (const BlockNumber block : random_blocks(index % 4 == 0 ? 100 : 20, pages, index)) {
      client.ask(block);
      if (index % 4 == 0) continue;  // It reads none of its answers.
      EXPECT_TRUE(client.answer() == std::pair(0, table.substr(block * 8192, 8192)));
    }
    if (index % 4 == 1) client.ask(0, /*bytes=*/3);
    if (index % 4 != 2) return;
    client.ask(pages);
    EXPECT_THAT(client.answer(), testing::Pair(1, HasSubstr("past the end")));
  });

  PageClient busy(dir / "socket");
  for (const BlockNumber block : random_blocks(100, pages, 99)) busy.ask(block);
  ::kill(std::stoi(read_text(dir / "id")), SIGTERM);
  const Exit exit = server.get();
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.err, "");
  EXPECT_FALSE(exists(dir / "socket"));
}

}  // namespace
}  // namespace pageio::test
