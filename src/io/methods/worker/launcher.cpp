#include "io/methods/worker/launcher.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "os/channel.hpp"
#include "os/thread.hpp"
#include "workers/protocol.hpp"
#include "workers/worker_loop.hpp"

// The program has it, if it was built against an installed tree: see pageio/detail/installed.h.
[[gnu::weak, gnu::visibility("hidden")]] extern const char* pageio_detail_header;

namespace pageio::detail {
namespace {

constexpr const char* start_workers = "start the workers";

// Strings, because libstdc++ 12 frees memory twice if it runs out while joining paths.
std::vector<std::string> places_to_look(const IoOptions& options) {
  if (!options.worker_path.empty()) return {options.worker_path};
  std::vector<std::string> places;
  const auto add = [&](const std::string& anchor, const char* from_its_folder) {
    const std::string place = anchor.substr(0, anchor.rfind('/') + 1) + from_its_folder;
    if (place.starts_with('/') && std::ranges::count(places, place) == 0) places.push_back(place);
  };
  add(os::program_path(), "pageio-worker");
  if (const std::string library = os::shared_library_folder(); !library.empty()) {
    add(library, "pageio-worker");
    add(library, PAGEIO_WORKER_FROM_LIBRARY);
  }
  if (&pageio_detail_header != nullptr) add(pageio_detail_header, PAGEIO_WORKER_FROM_HEADERS);
  add({}, PAGEIO_BUILT_WORKER_PATH);
  return places;
}

Result<os::Executable> find_executable(const IoOptions& options) {
  std::string tried;
  for (const std::string& path : places_to_look(options)) {
    auto executable = os::Executable::open(path);
    // A path from another machine may lie where anybody can write.
    if (executable && options.worker_path.empty() && !executable->has_trusted_owner()) {
      executable =
          explained(Errc::method_unavailable, start_workers, path, ": it is another user's");
    }
    if (executable) return executable;
    tried += text(tried.empty() ? "" : "; ", executable.error().message());
  }
  return explained(
      Errc::method_unavailable, start_workers, "the pageio-worker executable is missing (", tried,
      "): name it with IoOptions::worker_path (--worker-path, in aiobench), or use worker_threads");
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
  if (starts_processes()) {
    auto ends = os::make_channel();
    if (!ends) return ends.error();
    auto process = os::Process::spawn(executable_, ends->second.get());
    if (!process) return process.error();
    worker->channel = std::move(ends->first);
    worker->process = *std::move(process);
    return worker;
  }

  auto event = os::EventFd::create();
  if (!event) return event.error();
  worker->thread_ended = *std::move(event);
  // The supervisor is told when the thread lets go of this, however the thread has ended.
  std::shared_ptr<const os::EventFd> at_exit(&worker->thread_ended,
                                             std::mem_fn(&os::EventFd::notify));
  auto thread = os::start_thread("pageio-worker", [this, index, kept = std::move(at_exit)] {
    wire::WorkerFiles files;
    wire::run_worker(wire::WorkQueue(queue_memory_), index, context_.memory, files);
  });
  if (!thread) return thread.error();
  worker->thread = *std::move(thread);
  return worker;
}

Result<void> Launcher::welcome(const Worker& worker, std::uint32_t index, std::uint64_t version,
                               const os::Rights& rights) const {
  if (version != wire::protocol_version) {
    return failure(text("is of another version (its protocol is ", version, ", ours is ",
                        wire::protocol_version, ")"));
  }
  const int channel = worker.channel.get();
  int error = os::send_message(channel, wire::Message{wire::Kind::queue, index}, queue_descriptor_);
  if (error == 0) {
    error =
        os::send_message(channel, wire::Message{wire::Kind::memory, rights.dumpable == 1 ? 1U : 0U},
                         context_.memory_descriptor);
  }
  if (error != 0) return system_error(error, "share the pool", executable_.path);
  return {};
}

Error Launcher::failure(std::string_view what) const {
  return or_out_of_memory([&] {
    return explained(Errc::method_unavailable, start_workers, executable_.path.string(), " ", what,
                     ": use the pageio-worker that was built with this library");
  });
}

}  // namespace pageio::detail
