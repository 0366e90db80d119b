#include "peers/fio.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace peers {

using aiobench::Child;
using aiobench::Command;

aiobench::Seconds time_fio(const std::filesystem::path& directory, int depth,
                           const Command& flags) {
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
  return std::chrono::milliseconds(std::max(job.at("read").at("runtime").get<std::int64_t>(),
                                            job.at("write").at("runtime").get<std::int64_t>()));
}

}  // namespace peers
