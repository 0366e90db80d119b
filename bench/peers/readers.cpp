// Everybody who reads the same blocks of PostgreSQL's table.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/page_cache.hpp"
#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"
#include "peers/contenders.hpp"
#include "peers/fio.hpp"

namespace peers {
namespace {

using namespace aiobench;

using Page = std::span<const std::byte>;

// The table's file, the blocks of each scan, and the digest that all who read them must get.
struct Course {
  explicit Course(const Postgres& postgres)
      : data{.path = postgres.table_file(), .bytes = file_size(postgres.table_file())},
        blocks{BlockList(data.bytes / page_bytes), postgres.matches(), postgres.matches()} {
    std::iota(blocks[0].begin(), blocks[0].end(), 0);
    std::ranges::sort(blocks[1]);
    blocks[1].erase(std::ranges::unique(blocks[1]).begin(), blocks[1].end());
  }

  void check_digest(std::size_t scan, std::uint64_t digest) {
    if (digests[scan].value_or(digest) != digest) fail("two contenders read different data");
    digests[scan] = digest;
  }

  DataFile data;
  std::array<BlockList, scans.size()> blocks;
  std::array<std::optional<std::uint64_t>, scans.size()> digests{};
};

template <class TimeScan>
Times each_scan(TimeScan time_scan) {
  return {second_of_two([&] { return time_scan(0); }), time_scan(1), time_scan(2)};
}

Times run_postgres(Postgres& postgres, const Settings& settings, bool cold) {
  postgres.start(settings);
  const Times times = each_scan([&](std::size_t scan) {
    if (cold) postgres.make_cold();
    if (!cold) postgres.time(scans[scan]);
    const auto [wall, cpu] = postgres.time(scans[scan]);
    return Cost::of(wall, cpu);
  });
  postgres.stop();
  return times;
}

Cost run_pageio(Course& course, std::size_t scan, Config config) {
  config.workload = workload_named("trace");
  config.checksum = pageio::Checksum::Algorithm::postgres;
  const AccessPattern pattern =
      make_pattern(config, {course.data.bytes / page_bytes, /*seed=*/0, course.blocks[scan]});
  config.pool_bytes = config.pool_bytes.value_or(256 << 20);  // As PostgreSQL has when tuned.
  const Rig rig = Rig::open(config, course.data).value();
  PageCache(course.data.path).make_cold();
  const Measurement run = measure(rig, config, pattern);
  if (!run.errors.empty()) throw pageio::BadResultAccess(run.errors[0]);
  course.check_digest(scan, run.digest);
  return Cost::of(run.wall, run.cpu);
}

// Verifies and digests each page, as an engine would.
template <class Fetch>
Cost run_loop(Course& course, std::size_t scan, Fetch fetch) {
  std::uint64_t digest = 0;
  const Cost time = cost_of([&] {
    for (const pageio::BlockNumber block : course.blocks[scan]) {
      const Page page = fetch(block);
      if (!pageio::Checksum::postgres().verify(page, block)) fail("block {} is damaged", block);
      digest += digest_of(page);
    }
  });
  course.check_digest(scan, digest);
  return time;
}

Cost run_pread(Course& course, std::size_t scan) {
  const PageCache file(course.data.path);
  file.make_cold();
  alignas(64) std::array<std::byte, page_bytes> page{};
  return run_loop(course, scan, [&](pageio::BlockNumber block) {
    if (::pread(file.descriptor(), page.data(), page_bytes,
                static_cast<off_t>(block * page_bytes)) <= 0) {
      fail_with_errno(course.data.path, "read");
    }
    return Page(page);
  });
}

Cost run_mmap(Course& course, std::size_t scan, int advice) {
  const PageCache file(course.data.path);
  file.make_cold();
  const std::size_t bytes = course.data.bytes;
  void* memory = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (memory == MAP_FAILED) fail_with_errno(course.data.path, "map");
  ::madvise(memory, bytes, advice);
  const Cost time = run_loop(course, scan, [&](pageio::BlockNumber block) {
    return Page(static_cast<const std::byte*>(memory) + (block * page_bytes), page_bytes);
  });
  ::munmap(memory, bytes);
  return time;
}

Cost run_fio(const Course& course, std::size_t scan, FioSettings settings,
             const std::filesystem::path& directory) {
  const std::string file = course.data.path.lexically_relative(directory);
  PageCache(course.data.path).make_cold();
  if (scans[scan] != PlanNode::seq_scan) {
    return time_fio(directory, settings.random_depth,
                    replay_with_fio(directory, file, course.blocks[scan], page_bytes));
  }
  return time_fio(directory, settings.sequential_depth,
                  {"--readonly", "--rw=read", fmt::format("--bs={}k", settings.sequential_kib),
                   "--filename=" + file});
}

void add_postgres(std::vector<Contender>& all, Postgres& postgres) {
  const auto add = [&](Family family, const std::string& name, const Settings& settings) {
    all.push_back(
        {family, "PostgreSQL, " + name,
         [=, &postgres] { return run_postgres(postgres, settings, family == Family::postgres); },
         settings.empty()});
  };
  add(Family::postgres, "defaults", {});
  const auto add_tuned = [&](const std::string& name, Settings settings) {
    settings.insert(settings.begin(), {"shared_buffers=256MB", "effective_io_concurrency=256",
                                       "io_max_concurrency=256", "io_max_combine_limit=1MB"});
    add(Family::postgres, name, settings);
  };
  add_tuned("deep, sync", {"io_method=sync"});
  add_tuned("deep, 12 workers", {"io_workers=12"});
  add_tuned("deep, 12 workers, 1MB", {"io_workers=12", "io_combine_limit=1MB"});
  add_tuned("deep, io_uring", {"io_method=io_uring"});
  add_tuned("deep, 32 workers, direct", {"io_workers=32", "debug_io_direct=data"});
  add_tuned("deep, io_uring, direct", {"io_method=io_uring", "debug_io_direct=data"});
  add_tuned("deep, io_uring, direct, 1MB",
            {"io_method=io_uring", "debug_io_direct=data", "io_combine_limit=1MB"});
  add_tuned("the same, parallel", {"io_method=io_uring", "debug_io_direct=data",
                                   "io_combine_limit=1MB", "max_parallel_workers_per_gather=2"});
  add(Family::postgres_warm, "warm (its executor alone)", {"shared_buffers=1200MB"});
}

}  // namespace

std::vector<Contender> make_readers(Postgres& postgres, const std::filesystem::path& directory) {
  using pageio::Method;
  std::vector<Contender> all;
  add_postgres(all, postgres);

  const auto add = [&, course = std::make_shared<Course>(postgres)](Family family, std::string name,
                                                                    auto run, auto... settings) {
    all.push_back({family, std::move(name), [=] {
                     return each_scan(
                         [&](std::size_t scan) { return run(*course, scan, settings...); });
                   }});
  };
  add(Family::pageio, "pageio, defaults", run_pageio,
      Config{.method = Method::automatic, .pool_bytes = pageio::PoolOptions().pool_bytes});
  all.back().is_default = true;
  add(Family::pageio, "pageio, sync", run_pageio, Config{.method = Method::sync});
  add(Family::pageio, "pageio, worker", run_pageio, Config{.method = Method::worker});
  for (const Method method : {Method::worker, Method::io_uring}) {
    add(Family::pageio_direct, fmt::format("pageio, {}, direct", to_string(method)), run_pageio,
        Config{.method = method, .direct = true});
  }
  for (const FioSettings fio : fio_settings) add(Family::fio, fio.name(), run_fio, fio, directory);
  add(Family::plain, "pread loop", run_pread);
  add(Family::plain, "mmap loop", run_mmap, MADV_NORMAL);
  add(Family::plain, "mmap loop, advised", [](Course& course, std::size_t scan) {
    return run_mmap(course, scan,
                    scans[scan] == PlanNode::index_scan ? MADV_RANDOM : MADV_SEQUENTIAL);
  });
  return all;
}

}  // namespace peers
