#include "aiobench/formats/write.hpp"

#include "aiobench/formats/csv.hpp"
#include "aiobench/formats/json.hpp"
#include "aiobench/formats/table.hpp"
#include "aiobench/os/output_file.hpp"

namespace aiobench {

void write_results(const Experiment& experiment, const Results& results) {
  if (results.all.empty() && experiment.format != Format::json) return;
  std::string text;
  switch (experiment.format) {
    case Format::table: text = format_table(experiment, results.all); break;
    case Format::json: text = format_json(experiment, results); break;
    case Format::csv: text = format_csv(experiment, results.all); break;
  }
  write_output(experiment.output, text);
}

}  // namespace aiobench
