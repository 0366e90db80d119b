// The fixture of the Asio tests: a loop, and a method whose requests end only when a test says so.
#pragma once

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <pageio/asio.hpp>

#include <condition_variable>

#include "support/writing.hpp"

namespace pageio::test {

namespace asio = boost::asio;
using asio::use_awaitable;
using boost::system::error_code;

// Stops every thread that passes while it is shut.
class Gate {
 public:
  void pass() {
    std::unique_lock lock(mutex_);
    ++waiting_;
    opened_.wait(lock, [&] { return !shut_; });
    --waiting_;
  }

  void set_shut(bool shut) {
    const std::scoped_lock lock(mutex_);
    shut_ = shut;
    opened_.notify_all();
  }

  [[nodiscard]] bool stops_somebody() {
    const std::scoped_lock lock(mutex_);
    return shut_ && waiting_ > 0;
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool shut_ = false;
  int waiting_ = 0;
};

// What a callback was given.
template <class Handle>
struct Arrival {
  auto on(asio::io_context& loop) {
    return asio::bind_cancellation_slot(
        signal.slot(), asio::bind_executor(loop, [this](error_code code, Handle got = {}) {
          error = code;
          handle = std::move(got);
          ++calls;
        }));
  }

  void cancel() { signal.emit(asio::cancellation_type::total); }

  asio::cancellation_signal signal;
  int calls = 0;
  error_code error;
  Handle handle;
};

inline void spawn(asio::io_context& loop, asio::awaitable<void> coroutine) {
  asio::co_spawn(loop, std::move(coroutine), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
}

template <class Base>
class WithLoop : public Base {
 protected:
  ~WithLoop() override {
    gate.set_shut(false);
    this->crash();  // Its method may be at the gate.
  }

  void open_behind_gate(std::size_t frames, std::uint64_t pages) {
    this->io = this->tap.on(this->io);
    this->tap.on_completion = [this](const IoRequest&, IoCompletion&) { gate.pass(); };
    this->file_options.mode = OpenMode::read_write;
    this->open(frames, pages);
  }

  void run() {
    loop.restart();
    loop.run();
  }

  Gate gate;
  asio::io_context loop;
};

}  // namespace pageio::test
