#include "aiobench/study/studies.hpp"

#include <utility>

#include "aiobench/workloads/workload.hpp"

namespace aiobench {

Sweep Study::flags(bool is_quick) const {
  Sweep chosen = is_quick ? quick : Sweep();
  chosen.insert(full.begin(), full.end());
  std::erase_if(chosen, [](const auto& flag) { return flag.second.empty(); });
  return chosen;
}

std::span<const Study> studies() {
  static const std::vector<Study> all{
      {"methods",
       "Which method, and how many workers?",
       {{"workers", "3,12"},
        {"scan", "seq,bitmap,index"},
        {"dataset",
         "uniform,linear,linear_1,linear_10,linear_25,cyclic,cyclic_1,cyclic_10,cyclic_25"},
        {"selectivity", "0.01%,0.1%,1%,10%,100%"},
        {"cache", "cold,warm"},
        {"io_concurrency", "0,1,16,32,auto"},
        {"pool", "16MiB,auto"},
        {"like", "none,pg18"},
        {"size", "256MiB"}},
       {{"dataset", ""}, {"selectivity", "0.1%,1%,10%"}, {"io_concurrency", ""}, {"pool", ""}}},
      {"prefetch",
       "How deep is enough?",
       {{"scan", "random,sorted"},
        {"cache", "cold"},
        {"io_concurrency", "0,1,2,4,8,16,32,64,128,256,512,1024,2048,4096,8192"},
        {"combine_limit", "1KiB"},
        {"max_gap", "0"}},
       {{"io_concurrency", "0,1,4,16,64,256,1024,8192"}, {"size", "512MiB"}}},
      {"blocksize",
       "Which page size?",
       {{"scan", "randread,randwrite,randrw,seqread,seqwrite"},
        {"block_size", "1KiB,2KiB,4KiB,8KiB,16KiB,32KiB"},
        {"io_concurrency", "1,2,4,8,64,128"},
        {"direct", "on"},
        {"method", "io_uring"},
        {"size", "512MiB"}},
       {{"io_concurrency", "1,8,128"}, {"blocks", "2048"}, {"size", "128MiB"}}},
      {"spill",
       "How much to preallocate?",
       {{"scan", "spill-hash,spill-sort"},
        {"prealloc", "1,32,64,128"},
        {"work_mem", "4MiB,128MiB"},
        {"method", "automatic"}},
       {{"size", "128MiB"}}},
  };
  return all;
}

std::vector<Config> without_unused_parameters(std::vector<Config> configs) {
  for (Config& config : configs) {
    if (!config.workload->uses("dataset")) config.dataset = Config().dataset;
    if (!config.workload->uses("selectivity")) config.selectivity = Config().selectivity;
  }
  return without_repeats(std::move(configs));
}

}  // namespace aiobench
