// Carries an operation's outcome to an Asio handler. It is no part of the API.
#pragma once

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/intrusive/list.hpp>

#include <pageio/detail/async.hpp>

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

namespace pageio::detail {

inline boost::system::error_code to_boost(std::error_code code) {
  if (code == std::errc::operation_canceled) return boost::asio::error::operation_aborted;
  if (code.category() != std::generic_category()) return code;
  return {code.value(), boost::system::system_category()};
}

// A plain callback runs on Asio's system threads. That was the default before Boost 1.90. Since
// then the default runs a handler inline, which here would be inside a call of the library's.
template <class Handler>
using ExecutorOf = boost::asio::associated_executor_t<Handler, boost::asio::system_executor>;

template <class Handler>
ExecutorOf<Handler> executor_of(const Handler& handler) {
  return boost::asio::get_associated_executor(handler, boost::asio::system_executor());
}

// What a handler is called with. `Handle` is a pin or a guard, or there is none. This owns the
// page, so a call that is destroyed without running lets go of it.
template <class... Handle>
class Outcome {
 public:
  Outcome() = default;
  Outcome(const Delivery& delivery, Transit transit)
      : transit_(std::move(transit)),
        code_(delivery ? boost::system::error_code() : to_boost(delivery.error().code())),
        page_(Handle(delivery.value_or(PageRef()))...) {}

  template <class Handler>
  void give_to(Handler handler) {
    std::apply(
        [&](Handle&... page) {
          if (!(adopt_on_this_thread(page) && ...)) code_ = to_boost(make_error_code(Errc::closed));
          std::move(handler)(code_, std::move(page)...);
        },
        page_);
  }

 private:
  Transit transit_;  // It ends after the page has gone.
  boost::system::error_code code_;
  std::tuple<Handle...> page_;
};

// A handler that waits for an operation.
class Waiting : public Receiver, public boost::intrusive::list_base_hook<> {
 public:
  virtual void destroy() noexcept = 0;

  std::shared_ptr<Operation> operation;

 protected:
  ~Waiting() = default;
};

// The handlers that wait in one execution context. If that ends first, they are destroyed with it.
class WaitingService final : public boost::asio::execution_context::service {
 public:
  using key_type = WaitingService;
  static inline boost::asio::execution_context::id id;

  explicit WaitingService(boost::asio::execution_context& context) : service(context) {}

  void add(Waiting& waiting) {
    const std::scoped_lock lock(mutex_);
    list_.push_back(waiting);
  }

  // Removes `waiting` and calls `post()`, unless the context is ending. It cannot end meanwhile.
  // If that returns false, the handler stays until the context ends. It must not be destroyed here,
  // under the operation's locks, because it may own the stream or the pool.
  template <class Post>
  void finish(Waiting& waiting, Post post) {
    const std::scoped_lock lock(mutex_);
    if (ending_) return;
    list_.erase(list_.iterator_to(waiting));
    if (!post()) list_.push_back(waiting);
  }

 private:
  void shutdown() override {
    {
      const std::scoped_lock lock(mutex_);
      ending_ = true;
    }
    for (Waiting& waiting : list_) waiting.operation->cancel();
    list_.clear_and_dispose([](Waiting* waiting) { waiting->destroy(); });
  }

  std::mutex mutex_;
  boost::intrusive::list<Waiting> list_;
  bool ending_ = false;
};

template <class Executor>
boost::asio::execution_context& context_of(const Executor& executor) {
  if constexpr (requires { boost::asio::query(executor, boost::asio::execution::context); }) {
    return boost::asio::query(executor, boost::asio::execution::context);
  } else if constexpr (requires { executor.context(); }) {  // Such as io_context::strand.
    return executor.context();
  } else {  // Such as use_future's, which belongs to no context.
    return boost::asio::query(boost::asio::system_executor(), boost::asio::execution::context);
  }
}

template <class Handler, class... Handle>
class WaitingHandler final : public Waiting {
 public:
  explicit WaitingHandler(Handler handler) : handler_(std::move(handler)) {}

  static void start(Handler handler, const std::shared_ptr<Operation>& started) {
    Allocator allocator(boost::asio::get_associated_allocator(handler));
    auto slot = boost::asio::get_associated_cancellation_slot(handler);
    if (slot.is_connected()) {
      slot.assign([weak = std::weak_ptr(started)](boost::asio::cancellation_type type) {
        const std::shared_ptr<Operation> pending = weak.lock();
        if (pending && type != boost::asio::cancellation_type::none) pending->cancel();
      });
    }
    const auto deallocate = [&](WaitingHandler* room) { Traits::deallocate(allocator, room, 1); };
    std::unique_ptr<WaitingHandler, decltype(deallocate)> room(Traits::allocate(allocator, 1),
                                                               deallocate);
    std::construct_at(room.get(), std::move(handler));
    WaitingHandler* self = room.release();
    self->operation = started;
    self->service_.add(*self);
    started->start(*self);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only locking can throw, and it never does.
  void receive(const Delivery& delivery, Transit transit) noexcept override {
    // If the handler cannot be posted, the page goes first and then the executor's work.
    std::optional<decltype(work_)> given_up_work;
    Outcome<Handle...> outcome(delivery, std::move(transit));
    service_.finish(*this, [&] {
      outcome_ = std::move(outcome);
      // Posting takes memory, and nobody could be told that there is none. So it is tried for a
      // while. After that the handler is never called, as if its context had stopped.
      for (int attempt = 0; attempt < max_post_attempts; ++attempt) {
        if (try_to_post()) return true;
        std::this_thread::sleep_for(post_pause);
      }
      outcome = std::move(outcome_);  // Its end may deliver others, which needs the mutex.
      given_up_work.emplace(std::move(work_));
      return false;
    });
  }

  void destroy() noexcept override { release(); }

 private:
  using Traits = typename std::allocator_traits<
      boost::asio::associated_allocator_t<Handler>>::template rebind_traits<WaitingHandler>;
  using Allocator = typename Traits::allocator_type;

  static constexpr int max_post_attempts = 100;
  static constexpr std::chrono::milliseconds post_pause{10};

  // The handler that this thread is posting. A call that is dropped meanwhile hands it back.
  static inline thread_local WaitingHandler* being_posted = nullptr;

  struct Destroy {
    void operator()(WaitingHandler* self) const noexcept {
      if (self == being_posted) {
        being_posted = nullptr;
      } else {
        self->destroy();
      }
    }
  };

  // The handler stays where it is. A copy on this thread could be the last owner of something.
  bool try_to_post() noexcept {
    WaitingHandler* const outer = std::exchange(being_posted, this);
    try {
      auto call = [self = std::unique_ptr<WaitingHandler, Destroy>(this)]() mutable {
        Outcome<Handle...> outcome = std::move(self->outcome_);
        outcome.give_to(self.release()->release());
      };
      boost::asio::post(work_.get_executor(),
                        boost::asio::bind_allocator(boost::asio::get_associated_allocator(handler_),
                                                    std::move(call)));
    } catch (...) {  // NOLINT(bugprone-empty-catch): the call has handed the handler back.
    }
    return std::exchange(being_posted, outer) != nullptr;
  }

  // Asio wants the memory freed before the handler runs, and the handler may own that memory.
  Handler release() {
    Handler handler = std::move(handler_);
    Allocator allocator(boost::asio::get_associated_allocator(handler));
    std::destroy_at(this);
    Traits::deallocate(allocator, this, 1);
    return handler;
  }

  Handler handler_;
  Outcome<Handle...> outcome_;
  boost::asio::executor_work_guard<ExecutorOf<Handler>> work_{executor_of(handler_)};
  WaitingService& service_ =
      boost::asio::use_service<WaitingService>(context_of(work_.get_executor()));
};

template <class... Handle, class Token, class MakeAttempt>
auto initiate(Token&& token, MakeAttempt make_attempt) {
  const auto initiation = [make_attempt]<class Handler>(Handler handler) {
    Attempt attempt = make_attempt();
    if (attempt.outcome) {
      const auto executor = executor_of(handler);
      const auto allocator = boost::asio::get_associated_allocator(handler);
      auto call = [own = std::move(handler),
                   outcome =
                       Outcome<Handle...>(*attempt.outcome, std::move(attempt.transit))]() mutable {
        outcome.give_to(std::move(own));
      };
      boost::asio::post(executor, boost::asio::bind_allocator(allocator, std::move(call)));
    } else {
      WaitingHandler<Handler, Handle...>::start(std::move(handler), attempt.operation);
    }
  };
  return boost::asio::async_initiate<Token, void(boost::system::error_code, Handle...)>(initiation,
                                                                                        token);
}

}  // namespace pageio::detail
