// A fourth I/O method, on POSIX AIO. It sees only pageio's public headers.
#pragma once

#include <aio.h>

#include <pageio/io_method.hpp>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

class PosixAioMethod final : public pageio::IoMethod {
 public:
  // For IoOptions::method_factory.
  static pageio::Result<std::unique_ptr<IoMethod>> make(const pageio::MethodContext& context) {
    return std::make_unique<PosixAioMethod>(context.memory);
  }

  explicit PosixAioMethod(std::span<std::byte> memory) : memory_(memory) {}

  void submit(std::span<const pageio::IoRequest> requests) override {
    Jobs added;
    std::vector<aiocb*> list;
    for (const pageio::IoRequest& request : requests) {
      Job& job = added[request.id.slot] = {request, parts_of(request)};
      for (aiocb& part : job.parts) list.push_back(&part);
    }
    // A part that cannot be queued says so through aio_error.
    if (!list.empty())
      ::lio_listio(LIO_NOWAIT, list.data(), static_cast<int>(list.size()), nullptr);
    const std::scoped_lock lock(mutex_);
    jobs_.merge(added);
  }

  std::size_t poll(std::span<pageio::IoCompletion> out) override {
    std::size_t count = 0;
    const std::scoped_lock lock(mutex_);
    for (auto next = jobs_.begin(); next != jobs_.end() && count < out.size();) {
      Job& job = next->second;
      const bool ready = !job.parts.empty() && std::ranges::none_of(job.parts, is_running);
      if (ready) out[count++] = finish(job);
      next = ready ? jobs_.erase(next) : std::next(next);
    }
    return count;
  }

  std::size_t wait(pageio::RequestId id, std::span<pageio::IoCompletion> out) override {
    std::unique_lock lock(mutex_);
    const auto found = jobs_.find(id.slot);
    if (found == jobs_.end() || found->second.request.id != id) return 0;
    const Jobs::node_type taken = jobs_.extract(found);  // Now nobody else can hand it over.
    lock.unlock();
    Job& job = taken.mapped();
    out[0] = job.parts.empty() ? pageio::perform(job.request, memory_) : finish(job);
    return 1;
  }

  [[nodiscard]] bool allows_releasing_memory() const override { return true; }

 private:
  struct Job {
    pageio::IoRequest request;
    std::vector<aiocb> parts;  // One for each segment. A sync or a resize has none.
  };
  using Jobs = std::map<std::uint32_t, Job>;  // By slot.

  [[nodiscard]] std::vector<aiocb> parts_of(const pageio::IoRequest& request) const {
    std::vector<aiocb> parts;
    std::uint64_t offset = request.offset;
    for (const pageio::IoSegment& segment : request.segments) {
      aiocb& part = parts.emplace_back();
      part.aio_lio_opcode = request.operation == pageio::IoOperation::read ? LIO_READ : LIO_WRITE;
      part.aio_fildes = request.file.descriptor;
      part.aio_offset = static_cast<off_t>(offset);
      part.aio_buf = &memory_[segment.offset];
      part.aio_nbytes = segment.bytes;
      part.aio_sigevent.sigev_notify = SIGEV_NONE;
      offset += segment.bytes;
    }
    return parts;
  }

  static bool is_running(const aiocb& part) { return ::aio_error(&part) == EINPROGRESS; }

  // Waits for every part. Only the bytes up to the first that fell short count, and the pool asks
  // for the rest again.
  static pageio::IoCompletion finish(Job& job) {
    pageio::IoCompletion completion{.id = job.request.id};
    bool whole = true;
    for (aiocb& part : job.parts) {
      for (const aiocb* one = &part; is_running(part);) ::aio_suspend(&one, 1, nullptr);
      const int error = ::aio_error(&part);
      const auto bytes = static_cast<std::size_t>(std::max<ssize_t>(::aio_return(&part), 0));
      if (whole && completion.bytes == 0) completion.error = error;
      if (whole) completion.bytes += bytes;
      whole = whole && bytes == part.aio_nbytes;
    }
    return completion;
  }

  std::span<std::byte> memory_;
  std::mutex mutex_;
  Jobs jobs_;
};
