// A bulk load: appends pages to an empty file.
#include <algorithm>

#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

// Extending a file waits for the direct writes in flight, so it should be seldom.
constexpr std::uint64_t load_extent_bytes = std::uint64_t{64} << 20;

class LoadClient final : public Client {
 public:
  LoadClient(const pageio::File& file, const Config& config, pageio::BlockRange share)
      : Client(config),
        file_(file),
        pages_(share.end() - share.first()),
        extent_pages_(load_extent_bytes / config.block_bytes) {}

  void run() override {
    for (std::uint64_t left = pages_; left > 0;) {
      const std::uint64_t count = std::min(left, extent_pages_);
      const pageio::BlockNumber first = file_.extend(count).value();
      for (pageio::BlockNumber block = first; block < first + count; ++block) {
        const pageio::WriteGuard page = file_.overwrite(block).value();
        fill_page(page.bytes(), block);
        visit(page.bytes());
      }
      left -= count;
    }
  }

 private:
  const pageio::File& file_;
  std::uint64_t pages_;
  std::uint64_t extent_pages_;
};

class Load final : public PoolWorkload {
 public:
  Load()
      : PoolWorkload({.name = "load",
                      .noun = "loads",
                      .storage = Storage::empty_scratch_file,
                      .cache_states = CacheStates::only_cold,
                      .parameters = {"repair"}}) {}

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return share_out_file(config, source.pages);
  }

 private:
  [[nodiscard]] std::unique_ptr<Client> make_client(const pageio::File& file, const Config& config,
                                                    const Visits& visits) const override {
    return std::make_unique<LoadClient>(file, config, std::get<pageio::BlockRange>(visits));
  }
};

}  // namespace

void register_load(Workloads& all) { all.push_back(std::make_unique<Load>()); }

}  // namespace aiobench
