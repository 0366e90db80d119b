// pageio-stress: random histories on every method, with workers being killed, for as long as asked.
#include <getopt.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/history.hpp"
#include "support/labels.hpp"
#include "support/numbers.hpp"
#include "support/system.hpp"

namespace pageio::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Random = std::mt19937_64;

constexpr auto patience = 20s;
constexpr auto tick = 20ms;
constexpr std::uint64_t rounds = 12;
constexpr std::uint64_t max_heap_growth_kib = 1024;

struct Plan {
  std::uint64_t seconds = 60;
  std::uint64_t seed = 1;
  std::filesystem::path directory = std::filesystem::temp_directory_path();
};

[[noreturn]] void give_up(const std::string& why) {
  std::cerr << "pageio-stress: " << why << '\n';
  std::_Exit(EXIT_FAILURE);  // Threads may be stuck. The files stay, as evidence.
}

[[noreturn]] void report_hang(const BufferPool& pool) {
  constexpr std::array names{"read", "write", "sync", "resize"};
  std::cerr << "requests in flight:\n";
  for (const RequestInFlight& request : pool.requests_in_flight()) {
    std::cerr << "  " << names.at(static_cast<std::size_t>(request.operation)) << ' '
              << request.path << " offset " << request.offset << ", " << request.bytes
              << " bytes, for " << request.age / 1ms << " ms\n";
  }
  give_up("a thread has made no progress for " + std::to_string(patience / 1s) + " seconds");
}

// The methods take turns, and the rest follows from the seed.
HistoryOptions choose_options(std::uint64_t round, Random& random) {
  const std::array<IoOptions, 6> methods{{
      {.method = Method::worker, .io_workers = 3, .always_offload = true},
      {.method = Method::automatic},
      {.method = Method::worker},
      {.method = Method::sync},
      {.method = Method::automatic, .max_requests = 4},
      {.method = Method::worker, .worker_threads = true, .always_offload = true},
  }};
  const std::size_t frames = std::array{16U, 64U, 512U}.at(random() % 3);
  return {.directory = {},
          .io = methods.at(round % methods.size()),
          .direct = round >= methods.size(),
          .background_writer = random() % 2 == 0,
          .frames = frames,
          .pages = frames * (1 + (random() % 4)),
          .threads = 2 + (random() % 5),
          .seed = random() >> 16,
          .max_frames = frames * (random() % 4),
          .double_write_bytes = random() % 2 == 0 ? 0 : frames * History::page_bytes * 4};
}

bool takes_direct_io(const std::filesystem::path& folder) {
  const auto trial = BufferPool::open({.pool_bytes = 1 << 20, .page_bytes = History::page_bytes})
                         ->open_file(folder / "trial", {.mode = OpenMode::create, .direct = true});
  if (!trial && all_features_are_required()) give_up(trial.error().message());
  return trial.has_value();
}

std::uint64_t resident_kib() {
  std::uint64_t size = 0;
  std::uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<std::uint64_t>(::getpagesize()) / 1024;
}

std::uint64_t heap_kib() {
  const struct mallinfo2 heap = ::mallinfo2();
  return (heap.uordblks + heap.hblkhd) / 1024;
}

// For a pool that does not even answer the watchdog.
void put_off_alarm() { ::alarm(2 * patience / 1s); }

class Round {
 public:
  explicit Round(const HistoryOptions& options) : history_(options), pulses_(options.threads) {}

  // Returns the number of steps.
  std::uint64_t run(Clock::duration length, Random& random) {
    history_.open_files();
    const Clock::time_point end = Clock::now() + length;
    std::vector<std::jthread> threads;
    running_ = pulses_.size();
    for (std::size_t i = 0; i < pulses_.size(); ++i) {
      pulses_[i] = Clock::now();
      threads.emplace_back([=, this] { work(i, end); });
    }
    std::optional<std::uint64_t> heap_at_half_time;
    for (; !finished_; std::this_thread::sleep_for(tick)) {
      put_off_alarm();
      if (Clock::now() > end - (length / 2)) {
        heap_at_half_time = heap_at_half_time.value_or(heap_kib());
        if (heap_kib() > *heap_at_half_time + max_heap_growth_kib) give_up("memory is growing");
      }
      for (const std::atomic<Clock::time_point>& pulse : pulses_) {
        if (Clock::now() - patience > pulse.load()) report_hang(history_.pool());
      }
      if (Clock::now() < end && random() % 4 == 0) harm_workers(random);
    }
    return steps_;
  }

  [[nodiscard]] std::uint64_t kills() const { return kills_; }

 private:
  void work(std::size_t thread, Clock::time_point end) try {
    for (Clock::time_point now = Clock::now(); now < end; now = Clock::now()) {
      pulses_[thread] = now;
      history_.step(thread);
      ++steps_;
    }
    if (--running_ == 0) {
      history_.finish();
      finished_ = true;
    }
    pulses_[thread] = Clock::time_point::max();
  } catch (const std::exception& error) {
    give_up(error.what());
  }

  void harm_workers(Random& random) {
    const std::vector<int> ids = history_.pool().stats().workers.process_ids;
    if (ids.empty()) return;
    const std::uint64_t choice = random() % 200;
    kills_ += choice < 40 ? ids.size() : 1;
    if (choice < 40) {
      for (const int id : ids) ::kill(id, SIGKILL);
    } else {
      ::kill(ids[random() % ids.size()], choice == 40 ? SIGSTOP : SIGKILL);
    }
  }

  History history_;
  std::deque<std::atomic<Clock::time_point>> pulses_;
  std::atomic<std::size_t> running_{0};
  std::atomic<std::uint64_t> steps_{0};
  std::atomic<bool> finished_{false};
  std::uint64_t kills_ = 0;
};

void stress(const Plan& plan) {
  Random random(plan.seed);
  const Holdings before = holdings();
  const std::uint64_t heap_before = heap_kib();
  put_off_alarm();
  for (std::uint64_t number = 0; number < rounds; ++number) {
    {
      const TempDir folder(plan.directory);
      HistoryOptions options = choose_options(number, random);
      options.directory = folder.path();
      options.direct = options.direct && takes_direct_io(folder.path());
      std::cout << "round " << number + 1 << ": " << to_string(options.io.method)
                << (options.direct ? ", direct, " : ", ") << options.frames << " frames, "
                << options.threads << " threads" << (options.max_frames > 0 ? ", resized" : "")
                << (options.double_write_bytes > 0 ? ", double write: " : ": ") << std::flush;
      Round round(options);
      Random for_kills(options.seed);
      const std::chrono::milliseconds length(plan.seconds * 1000 / rounds);
      std::cout << round.run(length, for_kills) << " steps, " << round.kills() << " kills; ";
    }
    (void)::malloc_trim(0);
    std::cout << "afterwards " << resident_kib() << " KiB, " << holdings() << '\n';
    require(holdings() == before, "the pool left something behind");
    require(heap_kib() <= heap_before + max_heap_growth_kib, "the pool left memory behind");
  }
}

std::optional<Plan> parse(int argc, char** argv) {
  constexpr std::array<option, 4> flags{{{"seconds", required_argument, nullptr, 't'},
                                         {"seed", required_argument, nullptr, 's'},
                                         {"dir", required_argument, nullptr, 'd'},
                                         {}}};
  Plan plan;
  for (int flag = 0; (flag = ::getopt_long(argc, argv, "", flags.data(), nullptr)) != -1;) {
    if (flag == 'd') {
      plan.directory = optarg;
    } else if (flag == '?' || !parse_number(optarg, flag == 't' ? plan.seconds : plan.seed)) {
      return std::nullopt;
    }
  }
  if (optind < argc || plan.seconds < 1 || plan.seconds > 1'000'000) return std::nullopt;
  return plan;
}

}  // namespace
}  // namespace pageio::test

int main(int argc, char** argv) try {
  const auto plan = pageio::test::parse(argc, argv);
  if (!plan) {
    std::cerr << "usage: pageio-stress [--seconds=60] [--seed=1] [--dir=FOLDER]\n"
                 "Both numbers are whole, and the seconds are from 1 to 1000000.\n";
    return 2;
  }
  pageio::test::stress(*plan);
  return 0;
} catch (const std::exception& error) {
  pageio::test::give_up(error.what());
}
