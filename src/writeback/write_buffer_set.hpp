// Hands out the write buffers, so that no slow file or device can take them all.
//
// A buffer is free once all its writes have ended. One file may have pages in six of the eight
// buffers, and the files of one device in seven. A thread that must wait for a buffer waits for a
// write of the file that it wants to write, if there is one, and so goes at that file's pace.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "os/lock.hpp"
#include "writeback/write_buffer.hpp"

namespace pageio::detail {

// Thread-safe.
class WriteBufferSet {
 public:
  WriteBufferSet(FrameStore& store, Io& io, LogFlusher& log);

  // A buffer into which the page's file may write, or null if there is none just now.
  WriteBuffer* try_take(const FrameSnapshot& page);
  // The same, but it waits for I/O and for other threads' log flushes. Adds that time to `waited`.
  // Null if its patience is limited and a write is slow.
  WriteBuffer* take(const FrameSnapshot& page, SlowFiles::Patience patience,
                    std::chrono::nanoseconds& waited);

  // Lets another file into a buffer that was taken. False if it has its share of them already.
  bool try_admit(const WriteBuffer& buffer, const FrameSnapshot& page);

  // After the buffer's `submit`.
  void give_back(const WriteBuffer& buffer);

  // As SlowFiles::wait.
  bool wait(IoWaitRef write, std::uint64_t file_id, SlowFiles::Patience patience,
            std::chrono::nanoseconds& waited);

  // Waits for the oldest write, but for those of slow files while there are others. False if there
  // is none.
  bool wait_for_a_write();

 private:
  using Write = WriteBuffer::Write;

  struct Entry {
    Entry(FrameStore& store, Io& io, LogFlusher& log, std::uint32_t index);

    WriteBuffer buffer;
    bool is_taken = false;
    std::uint64_t turn = 0;  // Orders the buffers by when they were given back.
    // Those that may still be in flight. While it is taken, they only name the files that it
    // admits.
    std::vector<Write> writes;
  };

  Entry& entry_of(const WriteBuffer& buffer) REQUIRES(mutex_);
  void forget_finished_writes() REQUIRES(mutex_);
  template <class Matches>
  std::size_t count_buffers(Matches matches, const Entry* except = nullptr) const REQUIRES(mutex_);
  template <class Matches>
  std::optional<Write> oldest_write(Matches matches) const REQUIRES(mutex_);
  bool has_its_share(const FrameSnapshot& page, const Entry* except) const REQUIRES(mutex_);
  WriteBuffer* take_if_free(const FrameSnapshot& page) REQUIRES(mutex_);
  std::optional<Write> write_to_wait_for(const FrameSnapshot& page) const REQUIRES(mutex_);

  Io& io_;
  SlowFiles& slow_files_;
  os::Mutex mutex_{os::LockRank::write_buffers};
  os::CondVar given_back_;
  std::deque<Entry> entries_ GUARDED_BY(mutex_);
  os::Atomic<std::uint64_t> turns_{0};  // It changes only under the mutex.
};

}  // namespace pageio::detail
