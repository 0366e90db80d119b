#include "testing/method_bench.hpp"

#include <fcntl.h>

#include <array>
#include <stdexcept>

namespace pageio::detail {

void require(bool condition, const char* rule) {
  if (!condition) throw std::runtime_error(rule);
}

MethodBench::MethodBench(const ConformanceOptions& options)
    : direct_(options.direct),
      memory_(os::SharedMemory::create("pageio-bench", std::size_t{memory_pages} * page_bytes)
                  .value()) {
  const MethodContext context{memory_.mapping.bytes(), memory_.descriptor.get(), slots};
  const IoOptions& io = options.io;
  method_ = (io.method_factory ? io.method_factory(context) : make_io_method(io, context)).value();
  require(method_ != nullptr, "the factory gives a method");
}

MethodBench::~MethodBench() {
  for (const Slot& slot : slots_) {
    if (slot.submitted) await(slot.id);
  }
  for (const auto& [file, descriptor] : files_) method_->detach(file);
  method_->shutdown();
  method_.reset();
}

IoFile MethodBench::attach(const std::filesystem::path& path, int flags) {
  const bool direct = direct_ && (flags & O_DIRECTORY) == 0;
  os::Descriptor descriptor =
      os::Descriptor::adopt(::open(path.c_str(), flags | O_CLOEXEC | (direct ? O_DIRECT : 0), 0600),
                            "open", path)
          .value();
  const IoFile file{.id = files_.size() + 1, .descriptor = descriptor.get(), .direct = direct};
  method_->attach(file, path).value();
  files_.emplace_back(file, std::move(descriptor));
  return file;
}

IoRequest MethodBench::prepare(std::uint32_t slot, IoOperation operation, const IoFile& file,
                               std::uint64_t offset, const Pages& pages, std::uint64_t done_bytes) {
  const os::Lock lock(mutex_);
  Slot& own = slots_[slot];
  own = {.id = {slot, own.id.serial + 2}, .submitted = false, .segments = {}, .completion = {}};
  for (std::uint64_t at = done_bytes; at < pages.size() * page_bytes;
       at += own.segments.back().bytes) {
    const std::uint64_t within = at % page_bytes;
    own.segments.push_back(
        {(std::uint64_t{pages[at / page_bytes]} * page_bytes) + within, page_bytes - within});
  }
  return {.id = own.id,
          .operation = operation,
          .file = file,
          .offset = offset + done_bytes,
          .bytes = (pages.size() * page_bytes) - done_bytes,
          .segments = own.segments};
}

void MethodBench::submit(std::span<const IoRequest> requests) {
  {
    const os::Lock lock(mutex_);
    for (const IoRequest& request : requests) slots_[request.id.slot].submitted = true;
  }
  method_->submit(requests);
}

IoCompletion MethodBench::await(RequestId id, bool polls_first) {
  std::array<IoCompletion, 3> room;
  if (polls_first) record(std::span(room).first(method_->poll(room)));
  // It is asked even if it has answered, as a pool's slow thread would.
  while (const std::size_t count = method_->wait(id, room)) {
    record(std::span(room).first(count));
    if (completion_of(id)) break;
  }
  for (;; os::yield()) {  // Another thread may have it in hand.
    if (const std::optional<IoCompletion> completion = completion_of(id)) return *completion;
  }
}

IoCompletion MethodBench::run(IoOperation operation, const IoFile& file, std::uint64_t offset,
                              const Pages& pages, const PageChecks& checks) {
  IoCompletion total;
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    IoRequest request = prepare(0, operation, file, offset, pages, total.bytes);
    if (total.bytes == 0) request.checks = checks;
    submit(std::span(&request, 1));
    const IoCompletion part = await(request.id);
    require(part.bytes <= request.bytes, "a completion has no more bytes than its request");
    if (is_passing(part.error)) continue;
    if (total.bytes == 0 && part.bytes == request.bytes) return part;
    total.error = part.error;
    total.bytes += part.bytes - (direct_ ? part.bytes % 512 : 0);
    if (part.bytes == 0 || total.bytes == pages.size() * page_bytes) return total;
  }
  throw std::runtime_error("requests make progress");
}

void MethodBench::record(std::span<const IoCompletion> completions) {
  const os::Lock lock(mutex_);
  for (const IoCompletion& completion : completions) {
    Slot& slot = slots_[completion.id.slot % slots];
    if (slot.id != completion.id || !slot.submitted || slot.completion) {
      broken_rule_ = "each request gets exactly one completion, with its own id";
    } else {
      slot.completion = completion;
    }
  }
}

std::optional<IoCompletion> MethodBench::completion_of(RequestId id) {
  const os::Lock lock(mutex_);
  return slots_[id.slot].completion;
}

void MethodBench::check_hand_overs() {
  const os::Lock lock(mutex_);
  require(broken_rule_ == nullptr, broken_rule_);
}

}  // namespace pageio::detail
