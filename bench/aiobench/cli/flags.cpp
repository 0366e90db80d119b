#include "aiobench/cli/flags.hpp"

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include <ranges>

#include "aiobench/cli/slips.hpp"
#include "aiobench/study/studies.hpp"

namespace aiobench {
namespace {

constexpr const char* examples = R"(Examples:
  aiobench                                        compare the three methods
  aiobench --method=worker --workers=3,12         compare two numbers of workers
  aiobench verify /var/lib/postgresql/18/main     check a cluster's checksums
  aiobench misses --trace=strace.txt              find how large the pool should be
  aiobench tune --dir=/data                       find what to set there, in a minute
  aiobench compare before.json after.json         see what a change did
  aiobench study prefetch --quick                 find how many reads must be in flight
  aiobench report *.json --output=report.html     draw the results
)";

constexpr const char* aliases =
    R"(--io-method, --io-workers, --effective-io-concurrency, --io-combine-limit, --shared-buffers and
--workload are aliases. Underscores may stand for hyphens.)";

constexpr std::size_t name_columns = 22;
constexpr std::size_t meaning_columns = 58;  // CLI11 2.5 and later fold longer lines again.

// Leaves a flag's aliases to the footer, and folds long lines.
class ShortHelp : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    return option->get_name();
  }
  std::string make_option_opts(const CLI::Option* /*option*/) const override { return {}; }
  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    for (std::size_t start = 0; text.size() - start > meaning_columns;) {
      start = text.rfind(' ', start + meaning_columns);
      text.at(start++) = '\n';
    }
    return text;
  }
};

std::string spellings(std::string_view key, std::string_view alias) {
  std::string names;
  for (const std::string_view name : {key, alias}) {
    if (name.empty()) continue;
    names += (names.empty() ? "" : ",") + flag_of(name).substr(name.size() == 1 ? 1 : 0);
    if (name.find('_') != std::string_view::npos) names += fmt::format(",--{}", name);
  }
  return names;
}

// Declares the flags of one command.
struct Declaring {
  CLI::Option* add(std::string_view key, const std::string& help,
                   std::string_view alias = {}) const {
    const auto keep = [&all = flags.repeats, key](const std::string& value) {
      if (value.empty()) fail<UsageError>("{} needs a value", flag_of(key));
      all[std::string(key)].push_back(value);
    };
    return app.add_option_function<std::string>(spellings(key, alias), keep, help)
        ->type_name("value")
        ->trigger_on_parse();
  }

  void add_place() const {
    add("dir",
        "A folder on the disk to measure, which keeps the data file [the current directory, which "
        "does not]");
    add("worker_path", "The pageio-worker executable");
  }

  void add_trace() const {
    CLI::Option* trace =
        add("trace",
            "The trace to replay, or - for standard input: block numbers, CSV, or the output of "
            "strace, blkparse or fio");
    add("trace_columns", "For a table of your own, from 1: offset=N,size=N,op=N,file=N")
        ->needs(trace);
    add("trace_unit", "The unit of its offsets, such as 512 [1 byte]")->needs(trace);
    app.add_flag_callback(
           spellings("trace_writes", {}), [&all = flags.repeats] { all["trace_writes"] = {"on"}; },
           "Take the trace's writes too; a replay then uses a scratch file")
        ->needs(trace);
  }

  void add_sweep() const {
    add_place();
    add("size", "The size of the data [1GiB, or what the trace needs or a minute allows]");
    add("file",
        "Scan this file instead, read-only; repeat it for more [then --scan=seq --cache=asis "
        "--runs=1]");
    add_trace();
    add("runs", "Runs of each configuration [3, and more until it can tell]");
    add("seed", "Seeds the block lists [1]");
    add("format", "table, json or csv [as --output ends, or table; json for a study]");
    add("output", "Write the results to this file");
    for (const Parameter& parameter : parameters()) {
      add(parameter.key, fmt::format("{}: {}", parameter.meaning, parameter.valid), parameter.alias)
          ->group("Settings, each of which a comma list sweeps");
    }
    app.get_option("--file")->excludes("--size")->excludes("--dir");
    app.get_option("--trace")->excludes("--scan");
  }

  [[nodiscard]] Declaring add_command(const char* name, const char* meaning) const {
    return {*app.add_subcommand(name, meaning), flags};
  }

  CLI::App& app;
  Flags& flags;
};

// What follows the flags in the help. CLI11 would reflow its columns as if they were prose.
std::string footer_of(const CLI::App& app) {
  if (app.get_subcommands().empty()) return fmt::format("\n{}\n", aliases);
  if (!app.got_subcommand("study")) return {};
  std::string questions = "\nStudies, each of which any flag narrows:\n";
  for (const Study& each : studies())
    questions += fmt::format("  {:<10} {}\n", each.name, each.question);
  return questions;
}

std::string short_help(const CLI::App& app) {
  std::string text = fmt::format("{}\nCommands, each of which has its own --help:\n", examples);
  for (const CLI::App* command : app.get_subcommands({}))
    text += fmt::format("  {:<9} {}\n", command->get_name(), command->get_description());
  return text +
         "\nWithout one, it times workloads on the disk of the current directory, or of --dir.\n"
         "--help-all lists the flags for that.\n";
}

void declare_commands(const Declaring& root) {
  const Declaring study = root.add_command("study", "Run a prepared sweep that answers a question");
  study.app.add_option("NAME", root.flags.operands, "One of the studies below");
  study.app.add_flag("--quick", root.flags.quick, "A smaller sweep, with a budget of 2min");
  study.add("budget", "How long it may go on adding runs [15min; 2min with --quick]");
  study.add_sweep();

  const Declaring report =
      root.add_command("report", "Turn results into a page of findings and charts");
  report.app.add_option("RESULTS", root.flags.operands, "JSON files from aiobench")->required();
  report.add("output", "The page to write [report.html]");

  const Declaring compare =
      root.add_command("compare", "Print how the times in B compare with those in A");
  compare.app.add_option("A_AND_B", root.flags.operands, "Two JSON files from aiobench")
      ->required();
  compare.app.add_flag("--fail-on-regression", root.flags.fails_on_regression,
                       "Exit with 1 if B is really slower in any row");

  const Declaring tune = root.add_command("tune", "Recommend settings for a disk");
  tune.add_place();
  tune.add("budget", "How long it may measure [60s; 5min with --postgres]");
  tune.add("clients", "Concurrent scans [1]");
  tune.add("size", "The size of the data [what fits the budget, up to 1GiB]");
  tune.add(
      "postgres",
      "Recommend settings for the PostgreSQL in this folder, 18 or later, from a scratch cluster");
  tune.add("format", "table or json [as --output ends, or table]");
  tune.add("output", "Write the recommendation to this file");

  const Declaring verify = root.add_command(
      "verify", "Check every page of a PostgreSQL data directory, or of any files");
  verify.app.add_option("PATH", root.flags.operands,
                        "A data directory, a folder or a file [$PGDATA]");
  verify.add("pgdata", "The data directory, as for pg_checksums; also -D", "D");
  verify.add("filenode", "Check only the relation with this filenode; also -f", "f");
  verify.add("checksum", "postgres or crc32c [postgres]");
  verify.add("block_size", "The page size, outside a data directory [8KiB]");
  verify.add("method", "sync, worker, io_uring or automatic [automatic]", "io_method");
  verify.add("direct", "Bypass the page cache where that is possible [on]");
  verify.add("worker_path", "The pageio-worker executable");
  verify.add("format", "table or json [as --output ends, or table]");
  verify.add("output", "Write the counts to this file");

  const Declaring misses = root.add_command("misses", "Find how large a pool a trace needs");
  misses.add_trace();
  misses.app.get_option("--trace")->required();
  misses.add("pool", "Sizes, or shares of the working set, such as 1GiB,10% [ten, from 1% to 100%]",
             "shared_buffers");
  misses.add("block_size", "The page size [8KiB]");
  misses.add("format", "table or json [as --output ends, or table]");
  misses.add("output", "Write the curve to this file");

  root.add_command("doctor", "Say what works here, and the remedy for what does not").add_place();
}

std::string suggestion_for(const CLI::App& app, std::span<const std::string> words) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
  std::vector<std::string> known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : words) {
    if (!word.starts_with('-') || std::ranges::count(known, word.substr(0, word.find('='))) > 0)
      continue;
    if (const std::string flag = nearest_flag(word, known); !flag.empty())
      return ": did you mean " + flag + '?';
  }
  return {};
}

void take_last_values(Flags& flags, Logger& logger) {
  for (const auto& [key, values] : flags.repeats) {
    flags.given[key] = values.back();
    if (values.size() == 1 || key == "file") continue;
    const bool sweeps = std::ranges::count(parameters(), key, &Parameter::key) > 0;
    logger.warn(fmt::format(
        "{} was given {} times, and only '{}' counts{}", flag_of(key), values.size(), values.back(),
        sweeps ? fmt::format(": to run all, give {}={}", flag_of(key), fmt::join(values, ","))
               : ""));
  }
}

}  // namespace

std::optional<Flags> Flags::parse(int argc, const char* const* argv, Logger& logger) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  Flags flags;
  CLI::App app{"Replays scans through pageio, to show which I/O method is fastest here.",
               "aiobench"};
  app.formatter(std::make_shared<ShortHelp>());
  app.get_formatter()->column_width(name_columns);
  app.set_version_flag("--version", "aiobench " PAGEIO_VERSION, "Print the version and exit");
  app.set_help_all_flag("--help-all", "Print every flag of a plain run and exit");
  app.require_subcommand(0, 1);
  const Declaring root{app, flags};
  root.add_sweep();
  declare_commands(root);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.get_subcommands().empty() ? short_help(app) : app.help() + footer_of(app));
    return std::nullopt;
  } catch (const CLI::CallForAllHelp&) {
    fmt::print("{}{}", app.help(), footer_of(app));
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    fail<UsageError>("{}{} (--help-all lists the flags)", error.what(), suggestion_for(app, words));
  }
  take_last_values(flags, logger);
  warn_of_bare_numbers(words, logger);
  for (const CLI::App* chosen : app.get_subcommands()) {
    flags.subcommand = chosen->get_name();
    for (const std::string& key : std::views::keys(flags.given)) {
      if (chosen->get_option_no_throw(flag_of(key)) != nullptr) continue;
      fail<UsageError>("{} has no flag {} (--help lists the flags)", flags.subcommand,
                       flag_of(key));
    }
  }
  return flags;
}

}  // namespace aiobench
