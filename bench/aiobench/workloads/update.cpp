// An update: changes the page of each row that a query matches, in key order.
#include <utility>

#include "aiobench/workloads/common/index_workload.hpp"
#include "aiobench/workloads/registry.hpp"

namespace aiobench {
namespace {

class UpdateClient final : public ScanClient {
 public:
  using ScanClient::ScanClient;

 private:
  void consume(pageio::Pin pin) override { change(std::move(pin)); }
};

class Update final : public IndexWorkload {
 public:
  Update()
      : IndexWorkload({.name = "update",
                       .noun = "updates",
                       .storage = Storage::filled_scratch_file,
                       .parameters = {"dataset", "selectivity", "repair"}}) {}

 private:
  [[nodiscard]] std::unique_ptr<Client> make_client(const pageio::File& file, const Config& config,
                                                    const Visits& visits) const override {
    return std::make_unique<UpdateClient>(file, config, visits);
  }
};

}  // namespace

void register_update(Workloads& all) { all.push_back(std::make_unique<Update>()); }

}  // namespace aiobench
