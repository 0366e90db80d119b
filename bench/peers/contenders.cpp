#include "peers/contenders.hpp"

#include <fmt/format.h>

#include "peers/report.hpp"

namespace peers {

std::string race(std::span<const Contender> contenders, std::span<const char* const> tasks,
                 unsigned rounds) {
  std::vector<std::vector<Times>> timings(contenders.size());
  take_turns(contenders.size(), rounds, "all contenders", [&](std::size_t index, unsigned) {
    timings[index].push_back(contenders[index].run_round());
  });
  std::string text;
  std::vector<TargetRow> rows;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    text += fmt::format("{}\n", tasks[task]);
    std::vector<Costs> costs;
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      std::vector<Cost> own;
      for (const Times& round : timings[index]) own.push_back(round[task]);
      text += format_times(contenders[index].name, costs.emplace_back(Costs::of(own)));
    }
    const auto best = [&](Family family, bool only_defaults = false) {
      const Costs* least = nullptr;
      for (std::size_t index = 0; index < costs.size(); ++index) {
        const Contender& each = contenders[index];
        const bool is_direct_too = family == Family::pageio && each.family == Family::pageio_direct;
        if ((each.family == family || is_direct_too) && (each.is_default || !only_defaults) &&
            (least == nullptr || costs[index].wall_ns < least->wall_ns))
          least = &costs[index];
      }
      return least;
    };
    const auto add = [&](const char* name, const Costs* ours, const Costs* base) {
      if (ours != nullptr && base != nullptr)
        rows.push_back(
            {fmt::format("pageio's speed: {}", tasks[task]), name, *ours, *base, Ratio::rate});
    };
    using enum Family;
    add("its best, of PostgreSQL's best", best(pageio), best(postgres));
    add("its defaults, of PostgreSQL's best", best(pageio, true), best(postgres));
    add("its defaults, of PostgreSQL's defaults", best(pageio, true), best(postgres, true));
    add("its best direct, of fio's best", best(pageio_direct), best(fio));
    add("its best, of the best plain loop", best(pageio), best(plain));
  }
  return text + '\n' + format_targets(rows);
}

}  // namespace peers
