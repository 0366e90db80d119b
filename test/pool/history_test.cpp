#include "support/history.hpp"

#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, RandomHistoriesAgreeWithTheModel) {
  constexpr std::size_t threads = 4;
  std::uint64_t seed = 0;
  for (const auto& [frames, pages] : {std::pair(16U, 48U), {4096U, 200U}, {128U, 400U}}) {
    for (const bool background_writer : {false, true}) {
      const TempDir files;
      History history({.directory = files.path(),
                       .io = io,
                       .direct = file_options.direct,
                       .background_writer = background_writer,
                       .frames = frames,
                       .pages = pages,
                       .threads = threads,
                       .seed = ++seed,
                       .max_frames = background_writer ? 2 * frames : 0,
                       .double_write_bytes = frames == 128 ? 256U << 10 : 0});
      history.open_files();
      on_threads(threads, [&](std::size_t thread) {
        for (int i = 0; i < (sanitized ? 120 : 400); ++i) history.step(thread);
      });
      history.finish();
    }
  }
}

}  // namespace
}  // namespace pageio::test
