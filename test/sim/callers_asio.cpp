// The members of Callers that use Asio.
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>

#include <pageio/asio.hpp>

#include <deque>

#include "sim/callers.hpp"
#include "sim/scenarios.hpp"
#include "support/labels.hpp"

namespace pageio::sim {
namespace {

namespace asio = boost::asio;

// One thread's event loop. An io_context would wait in the kernel, out of the scheduler's sight.
class EventLoop : public asio::execution_context {
 public:
  struct Executor {
    [[nodiscard]] asio::execution_context& query(asio::execution::context_t /*tag*/) const {
      return *loop;
    }
    static constexpr auto query(asio::execution::blocking_t /*tag*/) {
      return asio::execution::blocking_t::never;
    }
    template <class Call>
    void execute(Call call) const {
      loop->calls_.emplace_back([own = std::make_shared<Call>(std::move(call))] { (*own)(); });
      wake_all(loop);
    }
    bool operator==(const Executor&) const noexcept = default;

    EventLoop* loop;
  };

  // A completion token that calls `use` with the page, or adds to the errors that `run` returns.
  template <class Use>
  auto token(Use use) {
    ++pending_;
    auto handler = [this, use](boost::system::error_code code, auto... page) {
      --pending_;
      if (!code) use(std::move(page)...);
      if (code && !(has_cancelled_ && code == asio::error::operation_aborted)) {
        errors_.push_back(code.category() == boost::system::system_category()
                              ? std::error_code(code.value(), std::generic_category())
                              : std::error_code(code));
      }
    };
    return asio::bind_cancellation_slot(signals_.emplace_back().slot(),
                                        asio::bind_executor(Executor{this}, handler));
  }

  // Cancels some of the operations, each at a random moment, and runs all the handlers.
  std::vector<std::error_code> run() {
    has_cancelled_ = false;
    for (asio::cancellation_signal& signal : signals_) {
      if (prng().below(4) != 0) continue;
      os::sleep_for(random_time(std::chrono::nanoseconds(50), std::chrono::microseconds(500)));
      has_cancelled_ = true;
      signal.emit(asio::cancellation_type::terminal);
    }
    for (; pending_ > 0; calls_.pop_front()) {
      step(Step::wait, this);
      while (calls_.empty()) block(this);
      calls_.front()();
    }
    signals_.clear();
    return std::exchange(errors_, {});
  }

 private:
  std::deque<std::function<void()>> calls_;
  std::deque<asio::cancellation_signal> signals_;
  std::vector<std::error_code> errors_;
  std::size_t pending_ = 0;
  bool has_cancelled_ = false;
};

}  // namespace

void Callers::use_pages_asynchronously() {
  EventLoop loop;
  const std::size_t table = prng().coin() ? 0 : any_table();
  const auto verify = [&](const ReadGuard& page) { history_.verify_page(table, page); };
  const auto change = [&](WriteGuard page) { history_.change_shared_page(std::move(page)); };
  history_.with_file(table, [&](const File& file) {
    for (std::uint64_t count = 1 + prng().below(4); count > 0; --count) {
      const std::uint64_t choice = prng().below(16);
      if (choice == 0) {
        async_checkpoint(history_.pool(), loop.token([] {}));
      } else if (choice < 8 && table == 0) {
        async_write(file, any_block(table), loop.token(change));
      } else {
        async_read(file, any_block(table), loop.token(verify));
      }
    }
  });
  for (const std::error_code code : loop.run()) judge(code, table);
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
    if (choice == 0) return;  // A helper may still be in the stream.
    if (choice == 1) {
      stream.reset();
      awaited = {blocks.begin(), blocks.end()};
      failures = 0;
    } else if (choice < 5) {
      Result<Pin> pin = stream.next().value_or(Pin());
      pin ? take(*std::move(pin)) : note_failure(pin.error().code());
    } else {
      async_next(stream, loop.token(take));
      for (const std::error_code code : loop.run()) note_failure(code);
    }
  }
  test::require(awaited.size() == failures, "a stream did not give one result for each block");
}

}  // namespace pageio::sim
