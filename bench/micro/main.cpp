// The Google Benchmark suite. Beside the usual flags it takes aiobench's --size and --dir.
#include <CLI/CLI.hpp>

#include <iostream>

#include "aiobench/run/data_files.hpp"
#include "micro/suite.hpp"

namespace {

aiobench::Experiment& experiment() {
  static aiobench::Experiment instance{.configs = {aiobench::Config()}};
  return instance;
}

}  // namespace

const aiobench::DataFile& micro::data_file() {
  static const aiobench::DataFile data = [] {
    aiobench::Logger logger;
    aiobench::make_data_files(experiment(), logger);
    return aiobench::locate_data_file(experiment(), experiment().configs[0]);
  }();
  return data;
}

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  CLI::App app;
  app.add_option("--size", experiment().size_bytes)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->check(CLI::Range(std::uint64_t{1} << 20, std::uint64_t{1} << 40));
  app.add_option("--dir", experiment().directory);
  CLI11_PARSE(app, argc, argv);

  micro::register_scans();
  micro::register_lookups();
  micro::register_hits();
  micro::register_tree();
  micro::register_changes();
  micro::register_checksums();
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "pageio-bench: " << error.what() << '\n';
  return 1;
}
