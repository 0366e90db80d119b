#include "aiobench/workloads/registry.hpp"

#include <algorithm>
#include <set>

#include "aiobench/base/errors.hpp"

namespace aiobench {

const Workloads& workloads() {
  static const Workloads registered = [] {
    Workloads all;
    for (const auto add_to : register_functions) add_to(all);
    std::set<std::string_view> names;
    for (const auto& workload : all) {
      if (!names.insert(workload->traits.name).second)
        fail<std::logic_error>("two workloads are named {}", workload->traits.name);
    }
    return all;
  }();
  return registered;
}

const Workload* default_workload() { return workloads().front().get(); }

const Workload* find_workload(std::string_view name) {
  for (const auto& workload : workloads()) {
    if (workload->traits.name == name) return workload.get();
  }
  return nullptr;
}

const Workload* workload_named(std::string_view name) {
  const Workload* found = find_workload(name);
  if (found == nullptr) fail<std::logic_error>("no workload is named {}", name);
  return found;
}

std::size_t report_rank(const Workload& workload) {
  const Workloads& all = workloads();
  const auto place = std::ranges::find(all, &workload, [](const auto& each) { return each.get(); });
  return static_cast<std::size_t>(place - all.begin()) + (workload.can_write() ? all.size() : 0);
}

}  // namespace aiobench
