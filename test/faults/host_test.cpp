// What hosts do to themselves, to their threads and to their workers.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "support/history.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Host : public EveryMethod {
 protected:
  // Two threads read, write and resize against the model. The first calls `meddle` now and then.
  void run_history(const std::function<void(const BufferPool&, int)>& meddle = {}) const {
    const TempDir files;
    History history({.directory = files.path(),
                     .io = io,
                     .direct = file_options.direct,
                     .frames = 64,
                     .pages = 200,
                     .threads = 2});
    history.open_files();
    on_threads(2, [&](std::size_t thread) {
      for (int step = 0; step < 400; ++step) {
        history.step(thread);
        if (meddle && thread == 0 && step % 40 == 0) meddle(history.pool(), step / 40);
      }
    });
    if (meddle && io.method == Method::worker) {
      wait_until([&] { return history.pool().stats().workers.replaced > 0; });
    }
    history.finish();
  }

  // One, or all at once.
  static void kill_workers(const BufferPool& of, int round) {
    const std::vector<int> ids = of.stats().workers.process_ids;
    for (std::size_t i = 0; i < (round % 2 == 0 ? ids.size() : ids.size() / 2); ++i) {
      ::kill(ids[i], SIGKILL);
    }
  }

  void write_every_page(std::uint64_t counter) const {
    for (const BlockNumber block : shuffled(ascending(0, file.block_count()), counter)) {
      add_to_counter(file.overwrite(block).value(), counter);
    }
  }

  void expect_stored(std::uint64_t counter) const {
    for (BlockNumber block = 0; block < file_size(path) / page_size; ++block) {
      ASSERT_EQ(stored_counter(path, block), counter) << "block " << block;
    }
  }
};

class HostOfWorkers : public Host {};

TEST_P(HostOfWorkers, LosesNothingWhenWorkersAreKilledOrStoppedDuringReadsAndWrites) {
  run_history([](const BufferPool& of, int round) {
    const std::vector<int> ids = of.stats().workers.process_ids;
    if (round != 8) {
      kill_workers(of, round);
    } else if (!ids.empty()) {
      ::kill(ids[0], SIGSTOP);
    }
  });
}

TEST_P(Host, NoticesNoStormOfSignalsThatInterruptSystemCalls) {
  in_own_process([&] {
    static std::atomic<int> signals = 0;
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { ++signals; };
    ::sigaction(SIGALRM, &action, nullptr);
    sigset_t alarm;
    ::sigemptyset(&alarm);
    ::sigaddset(&alarm, SIGALRM);
    const itimerval often{.it_interval = {0, 200}, .it_value = {0, 200}};
    ::setitimer(ITIMER_REAL, &often, nullptr);
    // The kernel prefers the main thread, which only waits.
    std::jthread worker([&] { EXPECT_NO_THROW(run_history(kill_workers)); });
    ::pthread_sigmask(SIG_BLOCK, &alarm, nullptr);
    worker.join();
    EXPECT_GT(signals, 0);
  });
}

TEST_P(Host, MayIgnoreSigchldAndCloseItsStandardDescriptors) {
  in_own_process([&] {
    (void)std::signal(SIGCHLD, SIG_IGN);
    for (const int descriptor : {0, 1, 2}) ::close(descriptor);
    run_history(kill_workers);
    open(16, 4);
    for (const int descriptor : {0, 1, 2}) EXPECT_EQ(::fcntl(descriptor, F_GETFD), -1);
  });
}

TEST_P(Host, MayReapEveryChild) {
  in_own_process([&] {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) {
      const int before = errno;
      while (::waitpid(-1, nullptr, WNOHANG) > 0) {
      }
      errno = before;
    };
    ::sigaction(SIGCHLD, &action, nullptr);
    // So that there is one under every method. ThreadSanitizer can lose a signal that comes at a
    // moment of its own, so this one is held back until the child has ended.
    sigset_t child_signal;
    ::sigemptyset(&child_signal);
    ::sigaddset(&child_signal, SIGCHLD);
    ::pthread_sigmask(SIG_BLOCK, &child_signal, nullptr);
    if (::fork() == 0) std::_Exit(EXIT_SUCCESS);
    siginfo_t ended{};
    ASSERT_EQ(::waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT), 0);
    ::pthread_sigmask(SIG_UNBLOCK, &child_signal, nullptr);
    wait_until([] { return !holdings().has_children; });
    run_history(kill_workers);
    EXPECT_FALSE(holdings().has_children);
  });
}

TEST_P(Host, Invariant2_FinishesTheWritesOfAThreadThatExited) {
  file_options.mode = OpenMode::read_write;
  open(256, 1000);
  for (std::uint64_t counter = 1; counter <= 3; ++counter) {
    std::jthread([&] { write_every_page(counter); }).join();
    pool.checkpoint().value();
    expect_stored(counter);
  }
}

// One child has only forked, and one runs another program. Both end when the pipe closes.
class Children {
 public:
  Children() { EXPECT_EQ(::pipe2(pipe_.data(), O_CLOEXEC), 0); }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() {
    for (const int end : pipe_) ::close(end);
    for (const pid_t id : ids_) {
      if (id > 0) ::waitpid(id, nullptr, 0);
    }
  }

  void start() {
    ids_[0] = ::fork();
    if (ids_[0] == 0) {
      ::close(pipe_[1]);
      char byte = 0;
      std::_Exit(static_cast<int>(::read(pipe_[0], &byte, 1)));
    }
    // Unlike fork, this runs none of the library's handlers.
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, pipe_[0], STDIN_FILENO);
    std::string name = "cat";
    const std::array<char*, 2> words{name.data(), nullptr};
    EXPECT_EQ(::posix_spawnp(&ids_[1], "cat", &actions, nullptr, words.data(), environ), 0);
    ::posix_spawn_file_actions_destroy(&actions);
  }

 private:
  std::array<int, 2> pipe_{};
  std::array<pid_t, 2> ids_{};
};

TEST_P(Host, HasChildrenThatHoldUpNeitherItsCloseNorItsLock) {
  file_options.mode = OpenMode::read_write;
  open(64, 200);
  write_every_page(1);
  Children children;
  children.start();
  write_every_page(2);
  pool.close().value();
  open_pool(16);
  EXPECT_EQ(message_of(pool.open_file(path, file_options)), "success");
  expect_stored(2);
}

bool has_no_helper_threads() {
  return std::ranges::none_of(std::filesystem::directory_iterator("/proc/self/task"),
                              [](const auto& task) {
                                std::string name;
                                std::ifstream(task.path() / "comm") >> name;
                                return name == "pageio-helper";
                              });
}

TEST_P(Host, Invariant12_ThatIsKilledWhileWritingLeavesNothingAndLandsNoLateWrite) {
  file_options.mode = OpenMode::read_write;
  make_pages(path, 600, page_size, usual_checksum);
  for (std::uint64_t round = 1; round <= 3; ++round) {
    Children children;  // They outlive the host.
    std::filesystem::remove(dir / "workers");
    const pid_t host = ::fork();
    if (host == 0) {
      open_pool(256);
      file = open_file(path);
      write_every_page(100);
      children.start();
      std::string ids;
      for (const int id : pool.stats().workers.process_ids) ids += std::to_string(id) + ' ';
      write_text(dir / "unfinished", ids);
      std::filesystem::rename(dir / "unfinished", dir / "workers");
      for (std::uint64_t counter = 101;; ++counter) write_every_page(counter);
    }
    wait_until([&] { return exists(dir / "workers"); });
    open_pool(1024);
    if (round == 1) {
      EXPECT_EQ(code_of(pool.open_file(path, file_options)), Errc::locked);
    }
    ::kill(host, SIGKILL);
    wait_until([&] {  // Each try waits a second, which is too short for an emulated machine.
      Result<File> opened = pool.open_file(path, file_options);
      if (code_of(opened) == Errc::locked) return false;
      file = std::move(opened).value();
      return true;
    });
    const std::string at_opening = read_text(path);
    ::waitpid(host, nullptr, 0);
    // Nothing else can reach the host's memory, which has no name.
    std::ifstream workers(dir / "workers");
    for (int id = 0; workers >> id;) wait_until([&] { return !is_alive(id); });
    EXPECT_TRUE(read_text(path) == at_opening);
    write_every_page(round);
    pool.close().value();
    expect_stored(round);
    pool = {};
    file = {};
    wait_until(has_no_helper_threads);  // ThreadSanitizer cannot follow a fork beside them.
  }
}

const Variant offloading{"worker",
                         {.method = Method::worker, .io_workers = 3, .always_offload = true}};
const Variant offloading_direct{"worker_direct", {.method = Method::worker}, true};

INSTANTIATE_TEST_SUITE_P(
    On, Host,
    testing::Values(Variant{"sync", {.method = Method::sync}}, offloading, offloading_direct,
                    Variant{"io_uring", {.method = Method::io_uring}},
                    Variant{"io_uring_direct", {.method = Method::io_uring}, true}),
    [](const auto& variant) { return variant.param.name; });
INSTANTIATE_TEST_SUITE_P(On, HostOfWorkers, testing::Values(offloading, offloading_direct),
                         [](const auto& variant) { return variant.param.name; });

}  // namespace
}  // namespace pageio::test
