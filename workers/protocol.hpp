// The messages between a host and a worker process. Requests themselves go through WorkQueue.
//
//   worker                          host
//   hello (version)          -->
//                            <--    queue (the worker's index), with the queue's memfd
//                            <--    memory (whether the host is dumpable), with the pool's memfd
//   ready                    -->
//   want_file (a file's id)  -->                               whenever it lacks one
//                            <--    file (its id), with its descriptor
//                            <--    close_file (its id)        when the host closes the file
//   file_closed (its id)     -->
//
// In place of `ready`, a worker may say `no_thread` or `no_mapping` with an errno, and end.
//
// Workers ask for files, and are not sent them, so that opening a file costs the same with 256
// workers as with one, and a stopped worker holds nobody up.
#pragma once

#include <cstdint>

namespace pageio::wire {

// Raise it with every change to a message, to WorkQueue's layout or to a type that is stored there.
inline constexpr std::uint64_t protocol_version = 7;

// `hello` keeps its number and its form in every version.
enum class Kind : std::uint64_t {
  hello = 0x6F6965676170,
  queue,
  memory,
  ready,
  want_file,
  file,
  close_file,
  file_closed,
  no_thread,
  no_mapping
};

struct Message {
  Kind kind{};  // NOLINT(bugprone-invalid-enum-default-initialization): no message has kind 0.
  std::uint64_t value = 0;
};

}  // namespace pageio::wire
