// Records are dealt out to tapes, which are then read one after another. The floor is stdio, with
// an unnamed file for each tape.
#include <fcntl.h>

#include <pageio/tape.hpp>

#include <array>
#include <cstdio>

#include "features/suite.hpp"

namespace features {
namespace {

void spill_with_stdio(std::size_t count, std::size_t records, std::span<std::byte> record) {
  std::vector<std::unique_ptr<std::FILE, int (*)(std::FILE*)>> tapes;
  std::vector<char> buffers(count * 128 * kib);
  while (tapes.size() < count) {
    const int file =
        checked(::open(scratch_path(".").c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    char* buffer = &buffers[tapes.size() * 128 * kib];
    checked(std::setvbuf(tapes.emplace_back(::fdopen(file, "w+"), std::fclose).get(), buffer,
                         _IOFBF, 128 * kib));
  }
  for (std::size_t turn = 0; turn < records; ++turn)
    ::fwrite_unlocked(record.data(), record.size(), 1, tapes[turn % count].get());
  for (const auto& tape : tapes) {
    checked(std::fseek(tape.get(), 0, SEEK_SET));
    while (::fread_unlocked(record.data(), record.size(), 1, tape.get()) > 0) {
    }
  }
  tapes.clear();
}

void spill_with_tapes(std::size_t count, std::size_t records, std::span<std::byte> record) {
  const auto set =
      pageio::TapeSet::open({.directory = scratch_path("."), .io = {.method = settings().method}})
          .value();
  std::vector<pageio::Tape> tapes;
  while (tapes.size() < count) tapes.push_back(set.create_tape().value());
  for (std::size_t turn = 0; turn < records; ++turn) tapes[turn % count].append(record).value();
  for (pageio::Tape& tape : tapes) {
    tape.rewind(pageio::TapeReading::once).value();
    while (tape.read(record).value() > 0) {
    }
  }
}

void add_spill(const std::string& input, std::int64_t turns, std::size_t count, std::size_t records,
               std::size_t record_bytes) {
  for (const auto& [interface, spill] :
       {std::pair("/floor", &spill_with_stdio), std::pair("/cpp", &spill_with_tapes)}) {
    add_row("tapes/" + input + interface, turns, [=, run = spill](State& state) {
      std::vector<std::byte> record(record_bytes);
      time(state, [&](std::uint64_t) { run(count, records, record); });
    });
  }
}

const Rows tape_rows([] {
  add_spill("1_record", 50, 1, 1, 100);
  add_spill("16_byte_records", 2, 1, 4 * mib, 16);
  add_spill("64k_records", 2, 1, 2048, 64 * kib);
  add_spill("64_tapes", 2, 64, mib, 100);
  add_spill("1000_tapes", 2, 1000, mib, 100);
});

}  // namespace
}  // namespace features
