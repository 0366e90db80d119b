#include "aiobench/formats/verification.hpp"

#include "aiobench/base/units.hpp"
#include "aiobench/formats/json_record.hpp"

namespace aiobench {

std::string format_verification(const Experiment& experiment, const Verification& found) {
  if (experiment.format != Format::json) {
    std::string verdict = "The check has FAILED, for the reasons on standard error.";
    if (found.exit_status() == not_all_checked)
      verdict = "No damage was found, but not all could be checked: see standard error.";
    if (found.has_passed()) {
      verdict = fmt::format("Everything is verified: {} in {:.1f} seconds.",
                            format_size(found.bytes), found.seconds);
    }
    return fmt::format("{}\nFiles:      {}\nBlocks:     {}\nBad blocks: {}\nAll zeros:  {}\n",
                       verdict, found.files, found.blocks, found.bad_blocks, found.zero_blocks);
  }
  Json document{{"schema", 1},
                {"command", experiment.command},
                {"verified", found.has_passed()},
                {"files", found.files},
                {"blocks", found.blocks},
                {"bad_blocks", found.bad_blocks},
                {"bytes", found.bytes},
                {"seconds", found.seconds},
                {"problems", found.problems},
                {"damaged", found.is_damaged()},
                {"zero_blocks", found.zero_blocks},
                {"blocks_to_recover", found.blocks_to_recover},
                {"bad", Json::array()}};
  for (const auto& [file, block, reason] : found.bad)
    document["bad"].push_back({{"file", file}, {"block", block}, {"reason", reason}});
  return text_of_document(document);
}

}  // namespace aiobench
