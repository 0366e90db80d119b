#include "micro/suite.hpp"

#include "aiobench/run/data_files.hpp"
#include "features/suite.hpp"

namespace micro {
namespace {

const features::Rows micro_rows([] {
  register_scans();
  register_lookups();
  register_tree();
  register_checksums();
});

}  // namespace

const aiobench::DataFile& data_file() {
  static const aiobench::DataFile data = [] {
    const aiobench::Experiment experiment{.configs = {aiobench::Config()},
                                          .size_bytes = features::settings().data_bytes,
                                          .directory = features::scratch_path(".")};
    aiobench::Logger logger;
    aiobench::make_data_files(experiment, logger);
    return aiobench::locate_data_file(experiment, experiment.configs[0]);
  }();
  return data;
}

}  // namespace micro
