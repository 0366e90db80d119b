#include "peers/fio.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <unordered_set>

#include "aiobench/base/errors.hpp"

namespace peers {

using aiobench::Child;
using aiobench::Command;

Command replay_with_fio(const std::filesystem::path& directory, const std::string& file,
                        std::span<const std::uint64_t> blocks, std::size_t block_bytes) {
  const std::filesystem::path path = directory / "iolog";
  std::unordered_set<std::uint64_t> seen;
  std::ofstream log(path);
  log << fmt::format("fio version 2 iolog\n{0} add\n{0} open\n", file);
  for (const std::uint64_t block : blocks) {
    if (seen.insert(block).second)
      log << fmt::format("{} read {} {}\n", file, block * block_bytes, block_bytes);
  }
  if (!(log << file << " close\n" << std::flush)) aiobench::fail_with_errno(path, "write");
  return {"--readonly", fmt::format("--bs={}", block_bytes), "--read_iolog=iolog"};
}

Cost time_fio(const std::filesystem::path& directory, int depth, const Command& flags) {
  // The tunable puts its buffers in huge pages, as the pool's are, which can triple its speed.
  Command fio{"env",
              "--chdir=" + directory.string(),
              "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
              "fio",
              "--name=peer",
              "--ioengine=io_uring",
              "--direct=1",
              "--invalidate=0",
              "--gtod_reduce=1",
              "--output-format=json",
              fmt::format("--iodepth={}", depth),
              fmt::format("--iodepth_batch_submit={}", depth / 4),
              fmt::format("--iodepth_batch_complete_max={}", depth)};
  fio.insert(fio.end(), flags.begin(), flags.end());
  const auto job = nlohmann::json::parse(Child(fio).finish()).at("jobs").at(0);
  const std::chrono::milliseconds wall(std::max(job.at("read").at("runtime").get<std::int64_t>(),
                                                job.at("write").at("runtime").get<std::int64_t>()));
  const double percent = job.at("usr_cpu").get<double>() + job.at("sys_cpu").get<double>();
  return Cost::of(wall, wall * percent / 100);
}

}  // namespace peers
