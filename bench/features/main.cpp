// pageio-bench: the Google Benchmark suite.
#include <CLI/CLI.hpp>
#include <sys/resource.h>

#include <iostream>

#include "features/gaps.hpp"
#include "features/suite.hpp"

int main(int argc, char** argv) try {
  using pageio::Method;
  features::Settings& settings = features::settings();
  CLI::App app("Times each feature through each interface, beside the least that its job needs.");
  app.add_option("--dir", settings.directory,
                 "A folder on the disk to measure, with 1 GiB free [.]")
      ->check(CLI::ExistingDirectory.description(""));
  const std::map<std::string, Method> methods{{"automatic", Method::automatic},
                                              {"sync", Method::sync},
                                              {"worker", Method::worker},
                                              {"io_uring", Method::io_uring}};
  std::string method = "automatic";
  app.add_option("--method", method, "That of the features' pools [automatic]")
      ->check(CLI::IsMember(methods));
  app.add_option("--effort", settings.effort, "Multiplies the turns of each feature [1]")
      ->check(CLI::Range(0.0, 1000.0).description(""));
  app.add_option("--size", settings.data_bytes, "Of the file for scan, lookup and hot_set [256MiB]")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check(CLI::Range(std::uint64_t{1} << 20, std::uint64_t{1} << 40).description(""));
  static const std::string help = app.help();
  benchmark::Initialize(&argc, argv, [] {
    std::cout << help << "\nGoogle Benchmark's own flags:\n" << std::flush;
    benchmark::PrintDefaultHelp();
  });
  CLI11_PARSE(app, argc, argv);
  settings.method = methods.at(method);

  rlimit descriptors{};  // Some rows open 10,000 files.
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);

  features::add_all_rows();
  features::GapReporter reporter;
  return benchmark::RunSpecifiedBenchmarks(&reporter) > 0 && !reporter.has_failure() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "pageio-bench: " << error.what() << '\n';
  return 1;
}
