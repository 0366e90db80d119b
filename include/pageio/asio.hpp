// pageio inside a Boost.Asio event loop. Link pageio::asio. docs/reference/asio.md is its manual.
//
// Each function starts the CompletionQueue's operation of the same name, and takes any completion
// token. It never blocks, and never completes inside the call. The handler runs on its associated
// executor, or else on `loop`, so a plain callback needs the form that has one. Any kind of
// cancellation ends the wait with operation_aborted, and leaves nothing pinned.
//
// The error codes are those of the blocking calls, and compare equal to `make_error_code(Errc)`.
// The file, stream or pool must exist until the operation has started, and may go at any time
// after.
#pragma once

#include <pageio/detail/asio_operation.hpp>
#include <pageio/pageio.hpp>

#include <utility>

namespace pageio {

// Completes with (error_code, Pin).
template <class Token>
auto async_pin(const detail::Loop auto& loop, const File& file, BlockNumber block, Token&& token) {
  return detail::initiate(loop, std::forward<Token>(token), [&file, block](auto& queue, auto tag) {
    return queue.pin(file, block, tag);
  });
}

// Completes with (error_code, ReadGuard).
template <class Token>
auto async_read(const detail::Loop auto& loop, const File& file, BlockNumber block, Token&& token) {
  return detail::initiate(loop, std::forward<Token>(token), [&file, block](auto& queue, auto tag) {
    return queue.read(file, block, tag);
  });
}

// Completes with (error_code, WriteGuard).
template <class Token>
auto async_write(const detail::Loop auto& loop, const File& file, BlockNumber block,
                 Token&& token) {
  return detail::initiate(loop, std::forward<Token>(token), [&file, block](auto& queue, auto tag) {
    return queue.write(file, block, tag);
  });
}

// Completes with (error_code, Pin); at the end, with no error and an empty pin.
template <class Token>
auto async_next(const detail::Loop auto& loop, ReadStream& stream, Token&& token) {
  return detail::initiate(loop, std::forward<Token>(token),
                          [&stream](auto& queue, auto tag) { return queue.next(stream, tag); });
}

// Completes with (error_code).
template <class Token>
auto async_checkpoint(const detail::Loop auto& loop, const BufferPool& pool,
                      CheckpointOptions options, Token&& token) {
  return detail::initiate(loop, std::forward<Token>(token),
                          [&pool, own = std::move(options)](auto& queue, auto tag) {
                            return queue.checkpoint(pool, own, tag);
                          });
}

// Any operation, with its whole error. `start(queue, tag)` returns a Pending<T>, and this completes
// with (Result<T>).
template <class Start, class Token>
auto async_collect(const detail::Loop auto& loop, Start start, Token&& token) {
  return detail::initiate</*WithResult=*/true>(loop, std::forward<Token>(token), std::move(start));
}

// The same on the handler's own executor, as a coroutine or `bind_executor` gives it one.

template <detail::NamesItsLoop<boost::system::error_code, Pin> Token>
auto async_pin(const File& file, BlockNumber block, Token&& token) {
  return async_pin(detail::HandlersLoop(), file, block, std::forward<Token>(token));
}

template <detail::NamesItsLoop<boost::system::error_code, ReadGuard> Token>
auto async_read(const File& file, BlockNumber block, Token&& token) {
  return async_read(detail::HandlersLoop(), file, block, std::forward<Token>(token));
}

template <detail::NamesItsLoop<boost::system::error_code, WriteGuard> Token>
auto async_write(const File& file, BlockNumber block, Token&& token) {
  return async_write(detail::HandlersLoop(), file, block, std::forward<Token>(token));
}

template <detail::NamesItsLoop<boost::system::error_code, Pin> Token>
auto async_next(ReadStream& stream, Token&& token) {
  return async_next(detail::HandlersLoop(), stream, std::forward<Token>(token));
}

template <detail::NamesItsLoop<boost::system::error_code> Token>
auto async_checkpoint(const BufferPool& pool, CheckpointOptions options, Token&& token) {
  return async_checkpoint(detail::HandlersLoop(), pool, std::move(options),
                          std::forward<Token>(token));
}

template <detail::NamesItsLoop<boost::system::error_code> Token>
auto async_checkpoint(const BufferPool& pool, Token&& token) {
  return async_checkpoint(pool, {}, std::forward<Token>(token));
}

template <class Start, class Token>
auto async_collect(Start start, Token&& token) {
  return async_collect(detail::HandlersLoop(), std::move(start), std::forward<Token>(token));
}

}  // namespace pageio
