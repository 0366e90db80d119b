// The pools in which hits are timed.
#pragma once

#include "features/interfaces.hpp"

namespace features {

struct HitInput {
  const char* name;
  Shape shape;
};

inline constexpr std::array hit_inputs{HitInput{"16_frames", {16, 64 * kib}},
                                       HitInput{"default", {}}, HitInput{"1m_frames", {mib, kib}}};

// Times `visit(pool, block)` on a pool that is full of a file's pages. The visits are independent,
// so the CPU can overlap them.
template <class... Interfaces, class Visit>
void add_hits(const std::string& feature, Visit visit, std::int64_t turns = 2'000'000) {
  for (const HitInput& input : hit_inputs) {
    const Shape shape = input.shape;
    add_rows<Interfaces...>(feature + '/' + input.name, turns, shape, [=](State& state, auto open) {
      // The file has only holes, so that a million pages need no disk.
      const Path path = scratch_path("holes");
      copy_file(file_of(0), path, std::filesystem::copy_options::overwrite_existing);
      resize_file(path, shape.bytes());
      auto pool = open();
      pool.open(path, Access::write);
      read_in(pool, shape.frames);
      // Replacement learns from a page's first visits that it is hot.
      for (std::uint64_t turn = 0; turn < 3 * shape.frames; ++turn)
        visit(pool, turn % shape.frames);
      time(state, [&](std::uint64_t turn) { visit(pool, scattered(turn, shape.frames)); });
      pool.truncate(0);  // So that no page is written.
    });
  }
}

}  // namespace features
