// Runs Asio's handlers under the scheduler.
#pragma once

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>

#include <pageio/asio.hpp>

#include <deque>

#include "os/primitives.hpp"
#include "sim/scheduler.hpp"

namespace pageio::sim {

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
  std::vector<std::error_code> cancel_some_and_run() {
    for (asio::cancellation_signal& signal : signals_) {
      if (prng().below(4) != 0) continue;
      os::sleep_for(random_time(std::chrono::nanoseconds(50), std::chrono::microseconds(500)));
      has_cancelled_ = true;
      signal.emit(asio::cancellation_type::terminal);
    }
    return run();
  }

  std::vector<std::error_code> run() {
    for (; pending_ > 0; calls_.pop_front()) {
      step(Step::wait, this);
      while (calls_.empty()) block(this);
      calls_.front()();
    }
    signals_.clear();
    has_cancelled_ = false;
    return std::exchange(errors_, {});
  }

 private:
  std::deque<std::function<void()>> calls_;
  std::deque<asio::cancellation_signal> signals_;
  std::vector<std::error_code> errors_;
  std::size_t pending_ = 0;
  bool has_cancelled_ = false;
};

}  // namespace pageio::sim
