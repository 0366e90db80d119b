#include "peers/sqlite/comparison.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "aiobench/base/errors.hpp"
#include "aiobench/os/page_cache.hpp"
#include "peers/sqlite/tables.hpp"

namespace peers::sqlite {
namespace {

bool is_named(const Settings& settings, std::string_view name) {
  return std::ranges::find(settings.only, name) != settings.only.end();
}

template <class Item>
std::vector<const Item*> chosen(const Settings& settings, std::span<const Item> all) {
  const bool takes_all =
      std::ranges::none_of(all, [&](const Item& item) { return is_named(settings, item.name); });
  std::vector<const Item*> items;
  for (const Item& item : all) {
    if (takes_all || is_named(settings, item.name)) items.push_back(&item);
  }
  return items;
}

Figures time_contenders(const Settings& settings, const Workload& workload,
                        const Database& database) {
  const std::string title = fmt::format("{}, {}", workload.name, database.name);
  const std::vector<const Contender*> runners = chosen<Contender>(settings, contenders);
  std::vector<std::vector<Outcome>> outcomes(runners.size());
  std::vector<Trial> trials;
  trials.reserve(runners.size());
  for (std::size_t index = 0; index < runners.size(); ++index) {
    // The seed depends only on the round, or the results could not be compared.
    trials.emplace_back([&, index](std::uint64_t /*seed*/) {
      const std::uint64_t seed = aiobench::random_bits(0, outcomes[index].size());
      return outcomes[index].emplace_back(workload.run({*runners[index], database, seed})).cost;
    });
  }
  const unsigned rounds =
      workload.is_slow && !is_named(settings, workload.name) ? 1 : settings.rounds;
  const std::vector<Costs> costs = costs_of(trials, rounds, title);

  Figures figures{&workload, database.name, workload.target, rounds, outcomes[0][0].operations, {}};
  for (std::size_t index = 0; index < runners.size(); ++index) {
    if (!std::ranges::equal(outcomes[index], outcomes[0], {}, &Outcome::digest, &Outcome::digest)) {
      aiobench::fail("{}: the results of {} differ from those of {}", title, runners[index]->name,
                     runners[0]->name);
    }
    figures.each.push_back({runners[index], costs[index], outcomes[index].back().bytes_read});
  }
  return figures;
}

Figures time_on_a_copy(const Settings& settings, const Workload& workload, Database database) {
  const std::filesystem::path original =
      std::exchange(database.path, settings.scratch / "written.db");
  std::filesystem::copy_file(original, database.path);
  aiobench::PageCache(database.path).evict();  // Or the first commit would sync all of the copy.
  Figures figures = time_contenders(settings, workload, database);
  std::filesystem::remove(database.path);
  return figures;
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> all(database_names.begin(), database_names.end());
  for (const Workload& workload : workloads()) all.emplace_back(workload.name);
  for (const Contender& contender : contenders) all.emplace_back(contender.name);
  return all;
}

void compare(const Settings& settings) {
  // SQLite's manual advises this for speed. It can be set only before SQLite's first use.
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  const std::vector<Database> databases =
      provide_databases(settings.databases, settings.database_bytes);
  fmt::print("SQLite {}; an aged database of {} MiB, and a fresh one of {} MiB; medians\n{}\n\n",
             sqlite3_libversion(), std::filesystem::file_size(databases[0].path) >> 20,
             std::filesystem::file_size(databases[1].path) >> 20, common_pragmas);
  for (const Contender* contender : chosen<Contender>(settings, contenders)) {
    if (contender->role != Role::stock) load_pageio_vfs();
    fmt::print("  {:<10}{}\n", contender->name, contender->meaning);
  }

  std::vector<Figures> all;
  for (const Workload* workload : chosen(settings, workloads())) {
    for (const Database* database : chosen<Database>(settings, databases)) {
      (void)std::fflush(stdout);
      all.push_back(workload->writes ? time_on_a_copy(settings, *workload, *database)
                                     : time_contenders(settings, *workload, *database));
      fmt::print("\n{}", format_medians(all.back()));
    }
  }
  fmt::print("\n{}", format_verdicts(all));
}

}  // namespace peers::sqlite
