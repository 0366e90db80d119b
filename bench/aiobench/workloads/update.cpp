// An update: changes the page of each row that a query matches, in key order.
#include <utility>

#include "aiobench/workloads/common/page_contents.hpp"
#include "aiobench/workloads/common/pool_workload.hpp"
#include "aiobench/workloads/common/synthetic_table.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class UpdateClient final : public ScanClient {
 public:
  using ScanClient::ScanClient;

 private:
  void consume(pageio::Pin pin) override {
    pageio::WriteGuard page = std::move(pin).write().value();
    const std::size_t at = page.bytes().size() - sector_bytes;
    set_word(page.bytes(), at, word_at(page.bytes(), at) + 1);
    page.mark_dirty();
    set_word(page.bytes(), 0, 0);  // A checksum there depends on when the page was last read.
    visit(page.bytes());
  }
};

class Update final : public PoolWorkload {
 public:
  Update()
      : PoolWorkload({.name = "update",
                      .noun = "updates",
                      .storage = Storage::filled_scratch_file,
                      .parameters = {"dataset", "selectivity"}}) {}

  // PostgreSQL 18 finds the rows with an index scan, in which it does not look ahead.
  void constrain(Config& config) const override {
    if (config.like_pg18) config.io_concurrency = 0;
  }

  [[nodiscard]] std::vector<Visits> visits(const Config& config,
                                           const PatternSource& source) const override {
    return for_each_client(
        config, [&](std::uint32_t client) { return matching_blocks(config, source, client); });
  }

 private:
  [[nodiscard]] std::unique_ptr<Client> make_client(const pageio::File& file, const Config& config,
                                                    const Visits& visits) const override {
    return std::make_unique<UpdateClient>(file, config, visits);
  }
};

}  // namespace

void register_update(Workloads& all) { all.push_back(std::make_unique<Update>()); }

}  // namespace aiobench
