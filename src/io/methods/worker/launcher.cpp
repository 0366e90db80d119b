#include "io/methods/worker/launcher.hpp"

#include <vector>

#include "base/errors.hpp"
#include "os/channel.hpp"
#include "workers/protocol.hpp"
#include "workers/worker_loop.hpp"

namespace pageio::detail {
namespace {

constexpr const char* start_workers = "start the workers";

std::vector<std::filesystem::path> places_to_look(const IoOptions& options) {
  if (!options.worker_path.empty()) return {options.worker_path};
  const std::filesystem::path built = PAGEIO_BUILT_WORKER_PATH;
  const std::filesystem::path directory = os::program_directory();
  if (directory.empty() || directory == built.parent_path()) return {built};
  return {directory.native() + '/' + built.filename().native(), built};
}

Result<os::Executable> find_executable(const IoOptions& options) {
  std::string tried;
  for (const std::filesystem::path& path : places_to_look(options)) {
    auto executable = os::Executable::open(path);
    if (executable) return executable;
    tried += text(tried.empty() ? "" : "; ", executable.error().message());
  }
  return explained(Errc::method_unavailable, start_workers,
                   "the pageio-worker executable is missing (", tried,
                   "): name it with worker_path, or use worker_threads");
}

}  // namespace

Result<Launcher> Launcher::create(const IoOptions& options, const MethodContext& context,
                                  const os::SharedMemory& queue) {
  Launcher launcher;
  launcher.context_ = context;
  launcher.queue_memory_ = queue.mapping.bytes();
  launcher.queue_descriptor_ = queue.descriptor.get();
  if (!options.worker_threads) {
    auto executable = find_executable(options);
    if (!executable) return executable.error();
    launcher.executable_ = *std::move(executable);
  }
  return launcher;
}

Result<std::unique_ptr<Worker>> Launcher::start(std::uint32_t index) const {
  auto worker = std::make_unique<Worker>();
  if (executable_.descriptor) {
    auto ends = os::make_channel();
    if (!ends) return ends.error();
    auto process = os::Process::spawn(executable_, ends->second.get());
    if (!process) return process.error();
    worker->channel = std::move(ends->first);
    worker->process = *std::move(process);
    return worker;
  }

  auto bell = os::Bell::create();
  if (!bell) return bell.error();
  worker->thread_ended = *std::move(bell);
  auto thread = os::start_thread("pageio-worker", [this, index, &ended = worker->thread_ended] {
    wire::WorkerFiles files;
    wire::run_worker(wire::WorkQueue(queue_memory_), index, context_.memory, files);
    ended.ring();
  });
  if (!thread) return thread.error();
  worker->thread = *std::move(thread);
  return worker;
}

Result<void> Launcher::welcome(const Worker& worker, std::uint32_t index,
                               std::uint64_t version) const {
  if (version != wire::protocol_version) {
    return failure(text("is of another version (its protocol is ", version, ", ours is ",
                        wire::protocol_version, ")"));
  }
  const int channel = worker.channel.get();
  int error = os::send_message(channel, wire::Message{wire::Kind::queue, index}, queue_descriptor_);
  if (error == 0) {
    error =
        os::send_message(channel, wire::Message{wire::Kind::memory}, context_.memory_descriptor);
  }
  if (error != 0) return system_error(error, "share the pool", executable_.path);
  return {};
}

Error Launcher::failure(const std::string& what) const {
  return explained(Errc::method_unavailable, start_workers, executable_.path.string(), " ", what,
                   ": use the pageio-worker that was built with this library");
}

}  // namespace pageio::detail
