// Optimistic reads from C.
#include "features/hits.hpp"

namespace features {
namespace {

const Rows look_rows([] {
  add_hits<C>("read_optimistic", [](C& pool, BlockNumber block) {
    pageio_look look;
    succeed(pageio_file_look(pool.files[0], block, 0, &look));
    touch(look.bytes);
    benchmark::DoNotOptimize(pageio_look_validate(&look));
  });
});

}  // namespace
}  // namespace features
