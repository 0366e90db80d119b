// The public handle on a stream, and the ways to make one.
#include <pageio/buffer_pool.hpp>
#include <pageio/read_stream.hpp>

#include <utility>

#include "base/errors.hpp"
#include "stream/stream.hpp"

namespace pageio {
namespace {

using detail::explained;
using detail::OpenFile;
using detail::Pool;
using detail::Source;

constexpr const char* open_stream = "stream";

Result<ReadStream> make_stream(const std::shared_ptr<Pool>& pool, std::unique_ptr<Source> source,
                               const StreamOptions& options) {
  if (auto open = pool->check_open(open_stream); !open) return open.error();
  if (options.io_concurrency > max_io_concurrency) {
    return explained(Errc::invalid_argument, open_stream, "io_concurrency is ",
                     options.io_concurrency, ": use 0 to ", max_io_concurrency);
  }
  ReadStream stream;
  detail::StreamAccess::of(stream) =
      std::make_unique<detail::Stream>(pool, std::move(source), options);
  return stream;
}

template <class MakeSource>
Result<ReadStream> stream_of_file(const File& handle, const StreamOptions& options,
                                  MakeSource make_source) {
  const std::shared_ptr<OpenFile>& file = detail::FileAccess::of(handle);
  if (!file) return Error(Errc::closed);
  if (auto open = file->check_open(open_stream); !open) return open.error();
  return make_stream(detail::FileAccess::pool_of(handle), make_source(), options);
}

}  // namespace

Result<ReadStream> File::stream(BlockRange range, const StreamOptions& options) const {
  if (auto valid = detail::check_range(range, open_stream); !valid) return valid.error();
  return stream_of_file(*this, options, [&] { return detail::range_source(file_, range); });
}

Result<ReadStream> File::stream(std::vector<BlockNumber> blocks,
                                const StreamOptions& options) const {
  return stream_of_file(*this, options,
                        [&] { return detail::list_source(file_, std::move(blocks)); });
}

Result<ReadStream> File::stream(BlockCallback callback, const StreamOptions& options) const {
  return stream_of_file(
      *this, options, [&] { return detail::callback_source(*pool_, file_, std::move(callback)); });
}

Result<ReadStream> BufferPool::stream(std::span<const StreamItem> items,
                                      const StreamOptions& options) const {
  if (!pool_) return Error(Errc::closed);
  auto source = detail::item_source(*pool_, items);
  if (!source) return source.error();
  return make_stream(pool_, *std::move(source), options);
}

Result<ReadStream> BufferPool::stream(BlockCallback callback, const StreamOptions& options) const {
  if (!pool_) return Error(Errc::closed);
  return make_stream(pool_, detail::callback_source(*pool_, nullptr, std::move(callback)), options);
}

ReadStream::ReadStream() noexcept = default;
ReadStream::ReadStream(ReadStream&& other) noexcept = default;
ReadStream& ReadStream::operator=(ReadStream&& other) noexcept = default;
ReadStream::~ReadStream() = default;

std::optional<Result<Pin>> ReadStream::next() {
  if (!stream_) return std::nullopt;
  return stream_->next();
}

void ReadStream::reset() noexcept {
  if (stream_) stream_->reset();
}

StreamStats ReadStream::stats() const noexcept {
  return stream_ ? stream_->stats() : StreamStats();
}

}  // namespace pageio
