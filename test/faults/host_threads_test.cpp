// The library leaves the host's threads alone, and survives whatever the host does to them.
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <pageio/tape.hpp>

#include <atomic>
#include <thread>

#include "os/event.hpp"
#include "support/awaiting.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

std::ptrdiff_t threads_named(const std::string& prefix) {
  std::ptrdiff_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    count += read_text(task.path() / "comm").starts_with(prefix) ? 1 : 0;
  return count;
}

// True if the thread returned, and false if it was cancelled or has exited.
bool returns_on_a_thread(const std::function<void()>& body) {
  bool has_returned = false;
  std::jthread([&] {
    body();
    has_returned = true;
  }).join();
  return has_returned;
}

class HostThreads : public Rig {
 protected:
  HostThreads() {
    io = {};
    file_options.mode = OpenMode::read_write;
  }
};

TEST_F(HostThreads, ARingStartsWhenItIsNeededAndEndsWithItsPool) {
  open(256, 200);
  if (pool.effective().method != Method::io_uring)
    SKIP_FOR_MISSING_FEATURE(pool.effective().reason);
  file.pin(0).value();
  file.flush().value();
  wait_until(
      [] { return threads_named("pageio") == 0; });  // The kernel lists an ended one briefly.
  evict_from_page_cache(path);
  EXPECT_TRUE(scans(ascending(0, 200)));
  EXPECT_GE(threads_named("pageio-ring"), 1);
  pool.close().value();
  wait_until([] { return threads_named("pageio") == 0; });
}

TEST_F(HostThreads, ASmallSpillStartsNone) {
  pool = {};
  wait_until([] { return threads_named("pageio") == 0; });
  const TapeSet set = TapeSet::open({.directory = dir.path()}).value();
  if (set.effective().method != Method::io_uring) SKIP_FOR_MISSING_FEATURE(set.effective().reason);
  Tape tape = set.create_tape().value();
  const Bytes record = random_bytes(100, 1);
  Bytes back(record.size());
  tape.append(record).value();
  tape.rewind(TapeReading::once).value();
  tape.read(back).value();
  EXPECT_EQ(back, record);
  EXPECT_EQ(threads_named("pageio"), 0);
}

// The wait ends only when another thread has seen the reads end, or has closed the pool.
TEST_F(HostThreads, AreNotInterruptedByReadsOrByThePoolsEnd) {
  open(512, 2048);
  const os::EventFd done = os::EventFd::create().value();
  const auto poller = os::Descriptor::adopt(::epoll_create1(EPOLL_CLOEXEC), "poll").value();
  epoll_event event{.events = EPOLLIN, .data = {}};
  ASSERT_EQ(::epoll_ctl(poller.get(), EPOLL_CTL_ADD, done.descriptor(), &event), 0);
  evict_from_page_cache(path);
  const Blocks blocks = ascending(0, 2048, 32);
  file.prefetch(blocks).value();
  const std::jthread other([&] {
    for (const BlockNumber block : blocks) file.pin(block).value();
    pool.close().value();
    wait_until_others_sleep();
    done.notify();
  });
  EXPECT_EQ(::epoll_wait(poller.get(), &event, 1, -1), 1);
}

TEST_P(EveryMethod, NoCallActsOnAPendingCancellation) {
  if (sanitized) GTEST_SKIP() << "a sanitizer loses track of a stack that glibc unwinds";
  make_pages(path, 100, page_size, usual_checksum);
  file_options.mode = OpenMode::read_write;
  pool_options.max_pool_bytes = 64 * page_size;
  bool has_done_all = false;
  EXPECT_FALSE(returns_on_a_thread([&] {
    ::pthread_cancel(::pthread_self());
    open_pool(16);
    file = open_file(path);
    for (const BlockNumber block : ascending(0, 50)) file.write(block).value().mark_dirty();
    file.overwrite(file.extend(2).value()).value();
    file.prefetch({60, 70}).value();
    (void)file.try_pin(60);
    for (ReadStream stream = file.stream(ascending(0, 100)).value(); stream.next();) {
    }
    {
      const CompletionQueue queue = CompletionQueue::open().value();
      ReadGuard held = file.read(1).value();
      Pending<WriteGuard> pending = queue.write(file, 1, 0);
      (void)pending.collect();
      std::array<std::uint64_t, 2> tags{};
      queue.ready(tags);
      held.release();
      (void)queue.pin(file, 80, 0);
    }
    file.truncate(90).value();
    pool.resize(32 * page_size).value();
    pool.checkpoint().value();
    (void)pool.stats();
    file = {};
    pool = {};
    {
      Tape tape = TapeSet::open({.directory = dir.path(), .io = io})->create_tape().value();
      Bytes bytes(std::size_t{1} << 20);
      tape.append(bytes).value();
      tape.rewind(TapeReading::once).value();
      tape.read(bytes).value();
    }
    has_done_all = true;
    ::pthread_testcancel();
  }));
  EXPECT_TRUE(has_done_all);
}

// Python does this to any thread that enters a callback while the interpreter is ending.
TEST_F(HostThreads, MayExitInsideAnyCallbackWhoeverRunsIt) {
  if (sanitized) GTEST_SKIP() << "a sanitizer loses track of a stack that glibc unwinds";
  std::atomic<bool> exits = true;
  const auto maybe_exit = [&] {
    if (exits) ::pthread_exit(nullptr);
  };
  pool_options.flush_log = [&](Lsn lsn) { return maybe_exit(), lsn; };
  open(32, 40);
  for (const BlockNumber block : ascending(0, 32)) file.write(block).value().mark_dirty(block + 1);
  const CheckpointOptions with_progress{.on_progress = [&](const auto& /*now*/) { maybe_exit(); }};
  ReadStream stream = file.stream([&] { return maybe_exit(), BlockNumber{0}; }).value();

  EXPECT_FALSE(returns_on_a_thread([&] { (void)file.pin(35); }));
  EXPECT_FALSE(returns_on_a_thread([&] { (void)pool.resize(16 * page_size); }));
  EXPECT_FALSE(returns_on_a_thread([&] { (void)pool.checkpoint(); }));
  EXPECT_FALSE(returns_on_a_thread([&] { (void)pool.checkpoint(with_progress); }));
  EXPECT_FALSE(returns_on_a_thread([&] { (void)stream.next(); }));
  EXPECT_EQ(code_of(next_of(stream)), Errc::callback_failed);

  const CompletionQueue queue = CompletionQueue::open().value();
  EXPECT_EQ(code_of(await(queue, queue.pin(file, 35, 0))), Errc::callback_failed);
  EXPECT_EQ(code_of(await(queue, queue.flush(file, 0))), Errc::callback_failed);
  EXPECT_EQ(code_of(await(queue, queue.checkpoint(pool, with_progress, 0))), Errc::callback_failed);
  EXPECT_EQ(code_of(await(queue, queue.next(stream, 0))), Errc::callback_failed);
  EXPECT_EQ(file.stats().io.writes, 0);

  exits = false;
  EXPECT_TRUE(await(queue, queue.next(stream, 0)));
  EXPECT_TRUE(await(queue, queue.checkpoint(pool, {}, 0)));
  EXPECT_EQ(file.stats().io.bytes_written, 32 * page_size);
  std::vector<Pin> pins;
  for (const BlockNumber block : ascending(0, 32)) pins.push_back(file.pin(block).value());
  EXPECT_EQ(code_of(file.pin(35)), Errc::pool_exhausted);
}

// As with a goroutine: this thread took the latch, and another releases it.
TEST_F(HostThreads, MayHandAGuardOnAndThenWaitForIt) {
  open(16, 40);
  const std::array<std::function<bool()>, 2> calls{[&] { return pool.checkpoint().has_value(); },
                                                   [&] { return file.pin(1).has_value(); }};
  for (const auto& call : calls) {
    file.drop_clean_pages().value();
    const std::jthread other([page = file.overwrite(1).value()]() mutable {
      wait_until_others_sleep();
      page.release();
    });
    EXPECT_TRUE(call());
  }
}

TEST_F(HostThreads, WorkerProcessesFollowTheHostsUserAndItsDumpableFlag) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root has rights to give up";
  permissions(dir.path(), std::filesystem::perms::all);
  io = {.method = Method::worker,
        .io_workers = 2,
        .worker_path = dir / "worker",
        .always_offload = true};
  std::filesystem::copy_file(REAL_WORKER, io.worker_path);
  in_own_process([&] {
    open(64, 100);
    const auto expect_new_workers_after = [&](const std::function<void()>& change,
                                              const std::string& user) {
      const std::vector<int> old = pool.stats().workers.process_ids;
      change();
      wait_until([&] {
        const std::vector<int> now = pool.stats().workers.process_ids;
        return now.size() == 2 && std::ranges::find_first_of(now, old) == now.end();
      });
      EXPECT_TRUE(std::ranges::none_of(old, is_alive));
      for (const int id : pool.stats().workers.process_ids)
        EXPECT_THAT(read_text("/proc/" + std::to_string(id) + "/status"),
                    HasSubstr("Uid:\t" + user + "\t"));
      file.drop_clean_pages().value();
      EXPECT_TRUE(file.pin(5));
    };
    const auto may_look_into_a_worker = [&] {
      const std::string maps =
          "/proc/" + std::to_string(pool.stats().workers.process_ids.at(0)) + "/fd";
      return ::access(maps.c_str(), R_OK) == 0;
    };
    expect_new_workers_after([] { ASSERT_EQ(::setuid(65534), 0); }, "65534");
    EXPECT_FALSE(may_look_into_a_worker());  // A change of user clears the flag.
    expect_new_workers_after([] { ::prctl(PR_SET_DUMPABLE, 1); }, "65534");
    EXPECT_TRUE(may_look_into_a_worker());
    EXPECT_EQ(pool.stats().workers.replaced, 0);
  });
}

}  // namespace
}  // namespace pageio::test
