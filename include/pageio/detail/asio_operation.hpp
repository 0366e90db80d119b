// Joins a CompletionQueue to an Asio loop. It is no part of the API.
//
// An operation that must wait does so on a timer that never expires. Each execution context has one
// queue, whose descriptor it waits for, and cancels the timers of the tags that come. So Asio does
// its own part in everything: executors, allocators, cancellation, work and the context's end. No
// thread of the pool ever touches the context.
#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/compose.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/system_executor.hpp>

#include <pageio/completion_queue.hpp>

#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace pageio::detail {

class QueueService final : public boost::asio::execution_context::service {
 public:
  using key_type = QueueService;
  static inline boost::asio::execution_context::id id;

  // An operation's tag is the address of its Sleeper. The service's mutex guards the members.
  struct Sleeper {
    std::optional<boost::asio::steady_timer> timer;
    bool is_asleep = false;
    bool is_due = false;  // Its tag has come since it last slept.
  };

  explicit QueueService(boost::asio::execution_context& context) : service(context) {}

  // It is opened at its first use, and again in a forked child.
  Result<const CompletionQueue*> queue() {
    const std::scoped_lock lock(mutex_);
    if (queue_.descriptor() >= 0) return &queue_;
    stop_listening();
    Result<CompletionQueue> opened = CompletionQueue::open();
    if (!opened) return opened.error();
    return &(queue_ = *std::move(opened));
  }

  // Has `handler` called when the sleeper's tag comes. False, and it is not taken, if it has come.
  template <class Handler>
  bool sleep(Sleeper& sleeper, const boost::asio::any_io_executor& loop, Handler&& handler) {
    std::unique_lock lock(mutex_);
    if (std::exchange(sleeper.is_due, false)) return false;
    if (!sleeper.timer) sleeper.timer.emplace(loop, boost::asio::steady_timer::time_point::max());
    if (!descriptor_) {
      descriptor_.reset(new boost::asio::posix::stream_descriptor(loop));
      descriptor_->assign(queue_.descriptor());
    }
    listen();
    if (!std::exchange(sleeper.is_asleep, true)) ++asleep_;
    sleeper.timer->async_wait(std::forward<Handler>(handler));
    return true;
  }

  // After the operation's end. A loop with no sleeper left must be free to return.
  void forget(Sleeper& sleeper) {
    const std::scoped_lock lock(mutex_);
    if (sleeper.is_asleep) --asleep_;
    if (asleep_ == 0) stop_listening();
  }

 private:
  struct Release {
    void operator()(boost::asio::posix::stream_descriptor* lent) const {
      if (lent->is_open()) lent->release();
      delete lent;
    }
  };

  void shutdown() override {
    const std::scoped_lock lock(mutex_);
    stop_listening();
  }

  void stop_listening() {
    descriptor_.reset();
    is_listening_ = false;
  }

  // The descriptor's executor may be a strand, for which the others should not wait.
  void listen() {
    if (is_listening_) return;
    descriptor_->async_wait(boost::asio::posix::stream_descriptor::wait_read,
                            boost::asio::bind_executor(boost::asio::system_executor(),
                                                       [this](boost::system::error_code code) {
                                                         if (!code) wake_sleepers();
                                                       }));
    is_listening_ = true;
  }

  void wake_sleepers() {
    const std::scoped_lock lock(mutex_);
    is_listening_ = false;
    std::array<std::uint64_t, 256> tags;
    for (const std::uint64_t tag : std::span(tags).first(queue_.ready(tags))) {
      Sleeper& sleeper = *std::bit_cast<Sleeper*>(static_cast<std::uintptr_t>(tag));
      sleeper.is_due = !std::exchange(sleeper.is_asleep, false);
      if (sleeper.is_due || !sleeper.timer) continue;
      --asleep_;
      sleeper.timer->cancel();
    }
    if (asleep_ > 0) listen();
  }

  std::recursive_mutex mutex_;  // A wait that cannot start destroys its operation under it.
  CompletionQueue queue_;
  std::unique_ptr<boost::asio::posix::stream_descriptor, Release> descriptor_;
  std::size_t asleep_ = 0;
  bool is_listening_ = false;
};

// The body of a composed operation, which completes with `Result<T>` or `(error_code, T)`.
template <class T, bool WithResult>
class Awaiting {
 public:
  template <class Start>
  Awaiting(const boost::asio::any_io_executor& loop, Start& start)
      : state_(std::make_unique<State>(loop)) {
    const Result<const CompletionQueue*> queue = state_->service.queue();
    if (queue) {
      state_->pending = start(**queue, std::bit_cast<std::uintptr_t>(&state_->sleeper));
    } else {
      state_->failure = queue.error();
    }
  }

  // Even a hit goes through the loop once, and its page is pinned on the handler's executor.
  template <class Self>
  void operator()(Self& self, boost::system::error_code /*woken*/ = {}) {
    State& state = *state_;
    if (!std::exchange(state.has_been_posted, true)) {
      self.reset_cancellation_state(boost::asio::enable_total_cancellation());
      post(self, state.loop);
      return;
    }
    if (self.cancelled() != boost::asio::cancellation_type::none) state.pending.cancel();
    std::optional<Result<T>> result = state.failure ? *state.failure : state.pending.collect();
    if (result) {
      state_.reset();
      complete(self, *result);
    } else if (!state.service.sleep(state.sleeper, state.loop, std::move(self))) {
      post(self, state.loop);  // NOLINT(bugprone-use-after-move)
    }
  }

 private:
  struct State {
    explicit State(boost::asio::any_io_executor its_loop)
        : loop(std::move(its_loop)),
          service(boost::asio::use_service<QueueService>(
              boost::asio::query(loop, boost::asio::execution::context))) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      pending.cancel();  // First, so that its tag cannot come any more.
      service.forget(sleeper);
    }

    const boost::asio::any_io_executor loop;
    QueueService& service;
    QueueService::Sleeper sleeper;
    Pending<T> pending;
    std::optional<Error> failure;
    bool has_been_posted = false;
  };

  // A type-erased handler's executor may run it at once, so that goes by way of the loop.
  template <class Self>
  static void post(Self& self, const boost::asio::any_io_executor& loop) {
    using Executor = boost::asio::associated_executor_t<Self>;
    if constexpr (boost::asio::is_executor<Executor>::value ||
                  boost::asio::can_require<Executor,
                                           boost::asio::execution::blocking_t::never_t>::value) {
      boost::asio::post(std::move(self));
    } else {
      boost::asio::post(loop, std::move(self));
    }
  }

  static boost::system::error_code code_of(const Result<T>& result) {
    if (result) return {};
    const std::error_code code = result.error().code();
    if (code.category() != std::generic_category()) return code;
    return {code.value(), boost::system::system_category()};
  }

  template <class Self>
  static void complete(Self& self, Result<T>& result) {
    const boost::system::error_code code = code_of(result);
    if constexpr (WithResult) {
      self.complete(std::move(result));
    } else if constexpr (std::same_as<T, void>) {
      self.complete(code);
    } else {
      self.complete(code, std::move(result).value_or(T()));
    }
  }

  std::unique_ptr<State> state_;
};

// Stands for the loop, where the caller has named none.
struct HandlersLoop {};

template <class T>
concept Loop =
    std::same_as<T, HandlersLoop> || std::convertible_to<T, boost::asio::any_io_executor>;

template <class Handler>
concept HasExecutor =
    !std::same_as<boost::asio::associated_executor_t<Handler, HandlersLoop>, HandlersLoop>;

template <class Token, class Signature>
concept IsCallback =
    std::same_as<Token,
                 typename boost::asio::async_result<Token, Signature>::completion_handler_type>;

// A plain callback would run on some other thread, beside the loop's own handlers.
template <class Token, class... Arguments>
concept NamesItsLoop =
    boost::asio::completion_token_for<Token, void(Arguments...)> &&
    (HasExecutor<std::decay_t<Token>> || !IsCallback<std::decay_t<Token>, void(Arguments...)>);

template <class Handler>
boost::asio::any_io_executor loop_of(const Handler& handler) {
  static_assert(HasExecutor<Handler>,
                "the handler has no executor: give the loop's as the first argument");
  auto executor = boost::asio::get_associated_executor(handler);
  if constexpr (std::convertible_to<decltype(executor), boost::asio::any_io_executor>) {
    return executor;
  } else if constexpr (requires { executor.context().get_executor(); }) {  // io_context::strand.
    return executor.context().get_executor();
  } else {  // Such as use_future's. The wait is then on Asio's system threads, but not the handler.
    return boost::asio::system_executor();
  }
}

template <class T, bool WithResult, class Signature, class Loop, class Start>
struct Initiation {
  // For the timer of `cancel_after`.
  using executor_type = boost::asio::any_io_executor;
  [[nodiscard]] executor_type get_executor() const noexcept {
    if constexpr (std::same_as<Loop, HandlersLoop>) {
      return boost::asio::system_executor();
    } else {
      return loop;
    }
  }

  template <class Handler>
  void operator()(Handler handler) const {
    executor_type executor;
    if constexpr (std::same_as<Loop, HandlersLoop>) {
      executor = loop_of(handler);
    } else {
      executor = loop;
    }
    boost::asio::async_compose<Handler, Signature>(Awaiting<T, WithResult>(executor, start),
                                                   handler, executor);
  }

  Loop loop;
  mutable Start start;
};

template <bool WithResult = false, class Loop, class Token, class Start>
auto initiate(const Loop& loop, Token&& token, Start start) {
  using T = std::invoke_result_t<Start&, const CompletionQueue&, std::uint64_t>::value_type;
  using Code = boost::system::error_code;
  using Page = std::conditional_t<std::same_as<T, void>, Pin, T>;
  using Signature =
      std::conditional_t<WithResult, void(Result<T>),
                         std::conditional_t<std::same_as<T, void>, void(Code), void(Code, Page)>>;
  if constexpr (std::same_as<Loop, HandlersLoop> &&
                std::same_as<std::decay_t<Token>, boost::asio::detached_t>) {
    return initiate<WithResult>(boost::asio::system_executor(), token, std::move(start));
  } else {
    return boost::asio::async_initiate<Token, Signature>(
        Initiation<T, WithResult, Signature, Loop, Start>{loop, std::move(start)}, token);
  }
}

}  // namespace pageio::detail
