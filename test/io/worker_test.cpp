#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "os/process.hpp"
#include "support/rig.hpp"
#include "workers/worker_table.hpp"

namespace pageio::test {
namespace {

class Workers : public Rig {
 protected:
  Workers() { io = {.method = Method::worker, .io_workers = 3, .always_offload = true}; }

  [[nodiscard]] std::vector<int> ids() const { return pool.stats().workers.process_ids; }

  void use_faulty_worker(const std::string& fault) {
    io.io_workers = 1;
    io.worker_path = dir / "worker";
    std::filesystem::create_symlink(FAULTY_WORKER, io.worker_path);
    write_text(dir / "worker.fault", fault);
  }

  [[nodiscard]] std::ptrdiff_t starts() const {
    return std::ranges::count(read_text(dir / "worker.starts"), '\n');
  }

  [[nodiscard]] std::ptrdiff_t threads() const {
    std::ptrdiff_t count = 0;
    for (const int id : ids()) {
      count += std::ranges::distance(
          std::filesystem::directory_iterator("/proc/" + std::to_string(id) + "/task"));
    }
    return count;
  }

  void grow_threads_past(std::ptrdiff_t count) {
    wait_until([&] {
      evict_from_page_cache(path);
      EXPECT_TRUE(scans(shuffled(ascending(0, 2000), 1)));
      return threads() > count;
    });
  }

  [[nodiscard]] bool has_the_file(int id) const {
    return std::ranges::count(open_descriptors(id), path.string()) > 0;
  }
};

TEST_F(Workers, AreProcessesThatReadAndVerify) {
  io.io_workers = 12;
  io = tap.on(io);
  open(256, 100);
  flip_bit(path, (70 * page_size) + 9);
  std::size_t checked = 0;
  std::size_t damaged = 0;
  tap.on_completion = [&](const IoRequest&, IoCompletion& completion) {
    checked += completion.checked.count();
    damaged += completion.damaged.count();
  };
  for (ReadStream stream = file.stream(BlockRange::between(0, 100)).value(); stream.next();) {
  }
  EXPECT_EQ(checked, 100);
  EXPECT_EQ(damaged, 1);
  EXPECT_EQ(pool.stats().io.pages_offloaded, 100);
  EXPECT_GT(pool.stats().workers.cpu_time.count(), 0);
  ASSERT_EQ(ids().size(), 12);
  for (const int id : ids())
    EXPECT_EQ(read_text("/proc/" + std::to_string(id) + "/comm"), "pageio-worker\n");
}

TEST_F(Workers, StampWhatTheyWrite) {
  file_options.repair_torn_pages = false;  // Else the pool needs the stamps first.
  io = tap.on({.method = Method::worker});
  file_options.mode = OpenMode::read_write;
  open(64, 30);
  const Blocks blocks = ascending(2, 22);  // The caller would write a few itself.
  for (const BlockNumber block : blocks) {
    const WriteGuard page = file.overwrite(block).value();
    page.bytes()[100] = std::byte{1};
  }
  tap.on_submit = [&](const IoRequest& request) {
    for (const IoSegment& segment : request.segments) {
      EXPECT_THAT(Bytes(&tap.memory[segment.offset], &tap.memory[segment.offset + 4]),
                  testing::Each(std::byte{0}));
    }
  };
  file.flush().value();
  tap.on_submit = [](const IoRequest&) {};
  EXPECT_EQ(file.stats().io.pages_offloaded, blocks.size());
  file.drop_clean_pages().value();
  EXPECT_TRUE(scans(blocks));
}

TEST_F(Workers, Invariant12_HoldTheLockOfAFileThatTheyWrite) {
  io.io_workers = 1;
  file_options.mode = OpenMode::read_write;
  open(64, 10);
  file.overwrite(0).value();
  file.flush().value();
  std::string about_descriptors;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(ids().at(0)) + "/fdinfo")) {
    about_descriptors += read_text(entry);
  }
  EXPECT_THAT(about_descriptors, testing::ContainsRegex("lock:.*FLOCK +ADVISORY +WRITE"));
}

TEST_F(Workers, Invariant11_AWorkerThatDiesAtWorkCostsARetry) {
  use_faulty_worker("die_at_work_once");
  file_options.checksum = Checksum::none();  // So that nothing but the retry can save the page.
  open(64, 100);
  EXPECT_TRUE(scans(ascending(0, 100)));
  EXPECT_EQ(pool.stats().io.retries, 1);
  EXPECT_EQ(pool.stats().workers.replaced, 1);
}

TEST_F(Workers, Invariant4And11_AStoppedWorkerIsDeadBeforeItsRequestIsReissued) {
  use_faulty_worker("stop_at_work_once");
  io = tap.on(io);
  open(64, 100);
  const int stopped = ids().at(0);
  std::vector<bool> alive_at_submission;
  tap.on_submit = [&](const IoRequest&) { alive_at_submission.push_back(is_alive(stopped)); };
  EXPECT_TRUE(is_page(file.pin(5), 5));
  EXPECT_THAT(alive_at_submission, testing::ElementsAre(true, false));
}

TEST_F(Workers, Invariant11_KillsDuringScansLoseNothing) {
  open(128, 1000);
  on_threads(3, [&](std::size_t seed) {
    const Blocks blocks = random_blocks(1500, 1000, seed);
    ReadStream stream = file.stream(blocks).value();
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_TRUE(is_page(next_of(stream), blocks[i]));
      if (seed != 0 || i % 100 != 0) continue;
      for (const int id : ids()) ::kill(id, SIGKILL);
    }
  });
  ASSERT_FALSE(HasFailure());
  wait_until([&] { return pool.stats().workers.replaced >= 3 && ids().size() == 3; });
  EXPECT_TRUE(can_pin_every_frame());
}

TEST_F(Workers, Invariant11_IdleWorkersThatAreAllStoppedAreReplaced) {
  open(64, 100);
  for (const int id : ids()) stop_process(id);
  EXPECT_TRUE(scans(ascending(0, 100)));
  EXPECT_GE(pool.stats().workers.replaced, 1);
}

TEST_F(Workers, Invariant11_OneStoppedWorkerIsReplacedThoughTheOthersKeepUp) {
  open(64, 300);
  stop_process(ids().at(0));
  wait_until([&] {
    EXPECT_TRUE(scans(ascending(0, 300)));
    return pool.stats().workers.replaced > 0 || HasFailure();
  });
}

TEST_F(Workers, Invariant11_AStoppedWorkerIsReplacedInAStormOfSignals) {
  in_own_process([&] {
    io.io_workers = 1;
    open(64, 100);
    stop_process(ids().at(0));
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) {};
    ::sigaction(SIGALRM, &action, nullptr);
    const itimerval often{.it_interval = {0, 1000}, .it_value = {0, 1000}};
    ::setitimer(ITIMER_REAL, &often, nullptr);
    EXPECT_TRUE(scans(ascending(0, 100)));
  });
}

TEST_F(Workers, ThatNeverStartAgainGiveAnErrorAndNoStorm) {
  use_faulty_worker("");
  open(64, 100);
  write_text(dir / "worker.fault", "exit");
  const int first = ids().at(0);
  ::kill(first, SIGKILL);
  wait_until([&] { return !is_alive(first); });
  EXPECT_EQ(code_of(file.pin(0)), Errc::worker_failed);
  EXPECT_LE(starts(), 8);

  write_text(dir / "worker.fault", "");
  wait_until([&] { return file.pin(0).has_value(); });
}

TEST_F(Workers, ThatFailToStartBesideAHealthyOneGiveNoStormAndComeBackUnasked) {
  use_faulty_worker("");
  io.io_workers = 2;
  open(64, 100);
  ASSERT_TRUE(scans(ascending(0, 100)));
  write_text(dir / "worker.fault", "exit");
  const auto start = std::chrono::steady_clock::now();
  ::kill(ids().at(0), SIGKILL);
  wait_until([&] { return starts() >= 2 + 5; });
  // The four pauses between those five starts. A pause can only last longer.
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(10 + 20 + 40 + 80));
  std::istringstream started(read_text(dir / "worker.starts"));
  int last = 0;
  while (started >> std::ws, !started.eof()) started >> last;
  wait_until([&] { return !is_alive(last); });
  write_text(dir / "worker.fault", "");
  wait_until([&] { return ids().size() == 2; });
}

TEST_F(Workers, ThatDieBeforeAnyWorkGiveAnErrorAndNoStormHoweverLongTheyTake) {
  use_faulty_worker("");
  for (const char* fault : {"die_when_ready", "die_after_slow_start", "die_after_idling"}) {
    open(64, 100);
    write_text(dir / "worker.fault", fault);
    const int first = ids().at(0);
    ::kill(first, SIGKILL);
    wait_until([&] { return !is_alive(first); });
    EXPECT_THAT(message_of(file.pin(0)), HasSubstr("no I/O worker could be kept running")) << fault;

    write_text(dir / "worker.fault", "");
    wait_until([&] { return file.pin(0).has_value(); });
  }
}

TEST_F(Workers, SayNothingIfTheHostEndsAsTheyStartButDoIfStartedByHand) {
  const auto complaint = [&](bool by_hand) {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data());
    ::close(ends[0]);
    const pid_t worker = ::fork();
    if (worker == 0) {
      ::dup2(::creat((dir / "log").c_str(), 0600), STDERR_FILENO);
      by_hand ? ::close(os::Process::channel_descriptor)
              : ::dup2(ends[1], os::Process::channel_descriptor);
      std::_Exit(::execl(REAL_WORKER, REAL_WORKER, nullptr));
    }
    ::close(ends[1]);
    ::waitpid(worker, nullptr, 0);
    return read_text(dir / "log");
  };
  EXPECT_EQ(complaint(false), "");
  EXPECT_THAT(complaint(true), HasSubstr("not by hand"));
}

TEST_F(Workers, ThatDieOfEveryRequestGiveAnError) {
  use_faulty_worker("die_at_work");
  open(64, 100);
  EXPECT_EQ(code_of(file.pin(0)), std::errc::operation_canceled);
  EXPECT_LE(starts(), 17);
}

TEST_F(Workers, DoNotOutliveAKilledHostEvenIfStopped) {
  const pid_t host = ::fork();
  if (host == 0) {
    use_faulty_worker("");
    io.io_workers = 3;
    open(64, 100);
    stop_process(ids().at(0));
    (void)std::raise(SIGKILL);
  }
  ::waitpid(host, nullptr, 0);
  ASSERT_EQ(starts(), 3);
  std::istringstream started(read_text(dir / "worker.starts"));
  for (int id = 0; started >> id;) wait_until([&] { return !is_alive(id); });
}

TEST_F(Workers, AreGoneWhenThePoolHasClosed) {
  open(64, 100);
  const std::vector<int> before = ids();
  stop_process(before[0]);
  pool.close().value();
  for (const int id : before) EXPECT_EQ(process_state(id), '\0');
}

TEST_F(Workers, OutliveTheThreadThatOpenedThePoolAndPoliteSignals) {
  std::jthread([&] { open(64, 100); }).join();
  for (const int id : ids()) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::kill(id, signal);
  }
  EXPECT_TRUE(scans(shuffled(ascending(0, 100), 1)));
  EXPECT_EQ(pool.stats().workers.replaced, 0);
}

TEST_F(Workers, AreReplacedInAHostThatIgnoresSigchldAndHasNoStandardInput) {
  in_own_process([&] {
    (void)std::signal(SIGCHLD, SIG_IGN);
    ::close(STDIN_FILENO);
    use_faulty_worker("die_at_work_once");
    open(64, 100);
    EXPECT_TRUE(scans(ascending(0, 100)));
    EXPECT_EQ(::dup(STDERR_FILENO), STDIN_FILENO);
    pool.close().value();
  });
}

TEST_F(Workers, AreReplacedAfterTheirExecutableWas) {
  io.worker_path = dir / "copy";
  std::filesystem::copy_file(FAULTY_WORKER, io.worker_path);
  open(64, 100);
  std::filesystem::remove(io.worker_path);
  for (const int id : ids()) ::kill(id, SIGKILL);
  EXPECT_TRUE(scans(ascending(0, 100)));
}

TEST_F(Workers, HaveLetGoOfAFileAndOfNoOtherWhenItsCloseReturns) {
  io.io_workers = 1;
  open(64, 100);
  make_pages(dir / "other", 1, page_size, usual_checksum);
  const File other = open_file(dir / "other");
  other.pin(0).value();
  file.pin(0).value();
  const int worker = ids().at(0);
  ASSERT_TRUE(has_the_file(worker));
  file.close().value();
  EXPECT_FALSE(has_the_file(worker));
  EXPECT_THAT(open_descriptors(worker), testing::Contains((dir / "other").string()));
}

TEST_F(Workers, Invariant11_OneThatIsStoppedIsKilledSoThatItsFileCanClose) {
  io.io_workers = 1;
  open(64, 100);
  file.pin(0).value();
  const int worker = ids().at(0);
  stop_process(worker);
  file.close().value();
  EXPECT_FALSE(is_alive(worker));
}

TEST_F(Workers, CountCanChangeWhileRunning) {
  for (const bool threads : {false, true}) {
    io.worker_threads = threads;
    open(64, 300);
    for (const std::uint32_t count : {9U, 1U, 4U}) {
      pool.set_io_workers(count).value();
      EXPECT_TRUE(scans(shuffled(ascending(0, 300), count)));
      wait_until([&] { return pool.effective().io_workers == count; });
    }
    EXPECT_EQ(pool.stats().workers.replaced, 0);
    EXPECT_EQ(code_of(pool.set_io_workers(0)), Errc::invalid_argument);
  }
}

TEST_F(Workers, AutomaticOnesAddThreadsForABacklogAndLoseThemWhenIdle) {
  io.io_workers.reset();
  open(1024, 2000);
  ASSERT_EQ(ids().size(), wire::automatic_workers);
  const std::ptrdiff_t at_first = threads();
  grow_threads_past(at_first + 2);
  wait_until([&] { return threads() == at_first; });
  EXPECT_EQ(pool.stats().workers.peak, wire::automatic_workers);
}

TEST_F(Workers, ASetNumberHaveOneRequestEach) {
  io.io_workers.reset();
  open(1024, 2000);
  const std::ptrdiff_t at_first = threads();
  grow_threads_past(at_first);
  pool.set_io_workers(wire::automatic_workers).value();
  wait_until([&] { return threads() == at_first; });
  evict_from_page_cache(path);
  EXPECT_TRUE(scans(shuffled(ascending(0, 2000), 2)));
  EXPECT_EQ(threads(), at_first);
}

TEST_F(Workers, Invariant11_StoppedOnesAreReplacedAlthoughNobodyWaits) {
  open(64, 100);
  for (const int id : ids()) stop_process(id);
  file.prefetch({0}).value();
  wait_until([&] { return file.try_pin(0).has_value(); });
  EXPECT_GE(pool.stats().workers.replaced, 1);
}

}  // namespace
}  // namespace pageio::test
