#include <unistd.h>

#include <pageio/simulated_disk.hpp>
#include <pageio/tape.hpp>

#include <cstring>
#include <deque>
#include <random>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

constexpr std::size_t payload = page_size - 8;

Bytes read_rest(Tape& tape) {
  Bytes bytes(tape.size_bytes() - tape.position_bytes() + 1);
  bytes.resize(tape.read(bytes).value());
  return bytes;
}

// Random calls on some tapes, each beside the bytes that it should hold.
class TapeHistory {
 public:
  TapeHistory(const TapeSet& set, std::size_t tapes, std::uint64_t seed)
      : set_(set), random_(seed), models_(tapes) {
    for (Model& model : models_) model.tape = set.create_tape().value();
  }

  void step() {
    Model& model = models_[random_() % models_.size()];
    const std::array<std::size_t, 4> sizes{random_() % 20, random_() % 9000, payload,
                                           random_() % 150'000};
    const std::size_t size = sizes[random_() % sizes.size()];
    const std::uint64_t choice = random_() % 20;
    if (choice == 0 || (choice == 1 && model.is_spent())) {
      model = {.tape = set_.create_tape().value()};
    } else if (choice <= 2 && !model.is_spent()) {
      model.reading = choice == 1 ? TapeReading::once : TapeReading::many_times;
      model.tape.rewind(*model.reading).value();
      model.position = 0;
    } else if (model.reading) {
      read(model, size);
    } else {
      const auto bytes = std::span(noise_).subspan(random_() % 1000, size);
      model.tape.append(bytes).value();
      model.bytes.insert(model.bytes.end(), bytes.begin(), bytes.end());
    }
    ASSERT_EQ(model.tape.size_bytes(), model.bytes.size());
  }

 private:
  struct Model {
    [[nodiscard]] bool is_spent() const { return reading == TapeReading::once && position > 0; }

    Tape tape;
    Bytes bytes{};
    std::size_t position = 0;
    std::optional<TapeReading> reading{};
  };

  static void read(Model& model, std::size_t size) {
    Bytes got(size);
    got.resize(model.tape.read(got).value());
    ASSERT_EQ(got.size(), std::min(size, model.bytes.size() - model.position));
    ASSERT_TRUE(got.empty() ||
                std::memcmp(got.data(), &model.bytes[model.position], got.size()) == 0);
    ASSERT_EQ(model.tape.position_bytes(), model.position += got.size());
  }

  const TapeSet& set_;
  std::mt19937_64 random_;
  const Bytes noise_ = random_bytes(151'000, random_());
  std::vector<Model> models_;
};

TEST_P(EveryMethod, TapeHistoriesAgreeWithVectors) {
  constexpr std::size_t threads = 3;
  constexpr std::size_t tapes_each = 4;
  struct Shape {
    std::size_t buffers;
    std::uint32_t prealloc;
    std::uint32_t concurrency;
    std::uint32_t slots;
  };
  for (const Shape shape : {Shape{threads * tapes_each, 1, 256, 1024},
                            {50, 4, 2, 3},
                            {1000, 128, 256, 1024},
                            {100, 16, 0, 1024}}) {
    io.max_requests = shape.slots;
    const TapeSet set = TapeSet::open({.directory = dir.path(),
                                       .memory_bytes = shape.buffers * page_size,
                                       .block_bytes = page_size,
                                       .prealloc_limit_blocks = shape.prealloc,
                                       .io_concurrency = shape.concurrency,
                                       .direct = file_options.direct,
                                       .io = io})
                            .value();
    on_threads(threads, [&](std::size_t thread) {
      TapeHistory history(set, tapes_each, shape.buffers + thread);
      for (int i = 0; i < (sanitized ? 100 : 250) && !HasFailure(); ++i) history.step();
    });
    EXPECT_EQ(set.stats().used_bytes, 0);
  }
}

class Tapes : public Rig {
 protected:
  void open() { set = TapeSet::open(options).value(); }

  [[nodiscard]] Tape tape_of(const Bytes& bytes, TapeReading reading = TapeReading::once) const {
    Tape tape = set.create_tape().value();
    for (std::size_t at = 0; at < bytes.size(); at += payload) {
      tape.append(std::span(bytes).subspan(at, std::min(payload, bytes.size() - at))).value();
    }
    tape.rewind(reading).value();
    return tape;
  }

  [[nodiscard]] std::uint64_t used_blocks() const { return set.stats().used_bytes / page_size; }

  std::uint64_t blocks_asked_for() {
    std::uint64_t blocks = 0;
    for (const IoRequest& request : tap.requests())
      blocks += request.operation == IoOperation::read ? request.bytes / page_size : 0;
    return blocks;
  }

  TapeSetOptions options{.directory = dir.path(),
                         .memory_bytes = 256 * page_size,
                         .block_bytes = page_size,
                         .io = tap.on(io)};
  TapeSet set;
  const Bytes one_block = random_bytes(payload, 1);
  const Bytes many_blocks = random_bytes(300 * payload, 2);
};

TEST_F(Tapes, PreallocationDoublesUpToItsLimitAndComesBackOnRewind) {
  for (const auto& [first, limit, steps] : {std::tuple(8U, 32U, Blocks{8, 24, 56, 88}),
                                            {20, 20, {20, 40, 60}},
                                            {8, 1, ascending(1, 61)}}) {
    options.prealloc_first_blocks = first;
    options.prealloc_limit_blocks = limit;
    open();
    Tape tape = set.create_tape().value();
    Blocks seen;
    for (int i = 0; i < 60; ++i) {
      tape.append(one_block).value();
      if (seen.empty() || seen.back() != used_blocks()) seen.push_back(used_blocks());
    }
    EXPECT_EQ(seen, steps);
    tape.rewind(TapeReading::once).value();
    EXPECT_EQ(used_blocks(), 60);
  }
}

TEST_F(Tapes, InterleavedTapesAreWrittenAndReadInLargeRequests) {
  options.memory_bytes = 2048 * page_size;
  options.prealloc_first_blocks = 128;
  open();
  std::array<Tape, 8> tapes;
  for (Tape& tape : tapes) tape = set.create_tape().value();
  for (std::size_t i = 0; i < 256 * tapes.size(); ++i)
    tapes[i % tapes.size()].append(one_block).value();
  for (Tape& tape : tapes) tape.rewind(TapeReading::once).value();
  for (Tape& tape : tapes) EXPECT_EQ(read_rest(tape).size(), 256 * payload);
  EXPECT_EQ(set.stats().io.writes, 8 * 256 / 32);
  EXPECT_EQ(set.stats().io.reads, 8 * 256 / 32);
  EXPECT_GT(tap.most_in_flight(), 4);
}

TEST_F(Tapes, ConcurrencyZeroMovesOneBlockAtATime) {
  options.io_concurrency = 0;
  open();
  Tape tape = tape_of(many_blocks);
  EXPECT_TRUE(read_rest(tape) == many_blocks);
  EXPECT_EQ(set.stats().io.writes + set.stats().io.reads, 600);
  EXPECT_EQ(tap.most_in_flight(), 1);
}

TEST_F(Tapes, TheLowestFreeBlocksAreReusedFirst) {
  options.prealloc_limit_blocks = 1;
  open();
  std::deque<Tape> tapes;
  for (int i = 0; i < 200; ++i) tapes.push_back(tape_of(one_block));
  for (const std::size_t block : {150U, 3U, 70U}) read_rest(tapes[block]);
  for (const std::uint64_t block : {3U, 70U, 150U, 200U}) {
    tapes.push_back(tape_of(one_block));
    EXPECT_EQ(tap.requests(IoOperation::write).back().offset, block * page_size);
  }
}

TEST_F(Tapes, CopyingATapeThatIsReadOnceHardlyGrowsTheFile) {
  options.prealloc_limit_blocks = 8;
  open();
  Tape from = tape_of(many_blocks);
  Tape to = set.create_tape().value();
  for (Bytes block(payload); from.read(block).value() > 0;) to.append(block).value();
  to.rewind(TapeReading::once).value();
  EXPECT_TRUE(read_rest(to) == many_blocks);
  EXPECT_LE(set.stats().file_peak_bytes, 330 * page_size);
}

TEST_F(Tapes, TheFileShrinksWhenTapesGoAndLeavesTheOthersWhole) {
  constexpr std::uint64_t kept_bytes = 8 << 20;
  open();
  const auto size_on_disk = [&] {
    return file_size(std::filesystem::path("/proc/self/fd") /
                     std::to_string(tap.requests(IoOperation::resize).at(0).file.descriptor));
  };
  const Bytes large = random_bytes(3 * kept_bytes, 3);
  Tape low = tape_of(many_blocks);
  for (int query = 0; query < 2; ++query) {
    Tape spilled = tape_of(large);
    Tape high = tape_of(many_blocks);
    EXPECT_TRUE(read_rest(spilled) == large);
    spilled = {};
    EXPECT_GT(size_on_disk(), large.size());
    EXPECT_TRUE(read_rest(high) == many_blocks);
    high = {};
    EXPECT_EQ(size_on_disk(), kept_bytes);
    EXPECT_EQ(set.stats().file_now_bytes, kept_bytes);
    EXPECT_GT(set.stats().file_peak_bytes, large.size());
  }
  EXPECT_TRUE(read_rest(low) == many_blocks);
}

TEST_F(Tapes, TenThousandShareABudgetOfOneBlockEachAndOneMoreIsRefused) {
  constexpr std::size_t count = sanitized ? 1000 : 10'000;
  options = {.directory = in_memory, .memory_bytes = count * 1024, .block_bytes = 1024};
  open();
  std::vector<Tape> tapes(count);
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < count; ++i) {
      if (round == 0) tapes[i] = set.create_tape().value();
      tapes[i].append(std::span(many_blocks).subspan(i, 1500)).value();
    }
  }
  Tape extra = set.create_tape().value();
  const Result<void> refused = extra.append(one_block);
  EXPECT_EQ(code_of(refused), Errc::budget_too_small);
  EXPECT_THAT(message_of(refused), HasSubstr("enough for " + std::to_string(count) + " tapes"));
  for (Tape& tape : tapes) tape.rewind(TapeReading::once).value();
  for (std::size_t turn = 0; turn < 2 * count; ++turn) {
    Bytes got(1500);
    tapes[turn % count].read(got).value();
    ASSERT_EQ(std::memcmp(got.data(), &many_blocks[turn % count], got.size()), 0);
  }
  EXPECT_TRUE(extra.append(one_block));
}

TEST_F(Tapes, LookAheadGoesOnInTheTapesThatWereRewoundNext) {
  open();
  const Bytes bytes = random_bytes(16 * payload, 1);
  std::array<Tape, 8> tapes;
  for (Tape& tape : tapes) tape = tape_of(bytes);
  EXPECT_TRUE(read_rest(tapes[0]) == bytes);
  EXPECT_EQ(blocks_asked_for(), 16 + 64);
  for (Tape& tape : std::span(tapes).subspan(1)) EXPECT_TRUE(read_rest(tape) == bytes);
  EXPECT_EQ(blocks_asked_for(), 8 * 16);
}

TEST_F(Tapes, AMergeStartsItsTapesBeforeItComesToThem) {
  options.memory_bytes = page_size * 32 * 9;
  open();
  std::array<Tape, 8> tapes;
  for (Tape& tape : tapes) tape = tape_of(many_blocks);
  Bytes first(1);
  for (const std::size_t started : Blocks{1, 3, 5, 7, 8}) {
    std::ranges::find(tapes, 0, &Tape::position_bytes)->read(first).value();
    EXPECT_EQ(blocks_asked_for(), started * 32);
  }
}

TEST_F(Tapes, ThoseThatWereReadEarlyGiveWayAndLoseNothing) {
  open();
  std::array<Tape, 20> tapes;
  for (Tape& tape : tapes) tape = tape_of(one_block);
  EXPECT_TRUE(read_rest(tapes[0]) == one_block);
  EXPECT_EQ(blocks_asked_for(), tapes.size());
  tapes[5] = Tape();
  std::vector<Tape> others(256);
  for (Tape& tape : others) (tape = set.create_tape().value()).append(one_block).value();
  others.clear();
  for (Tape& tape : std::span(tapes).subspan(6)) EXPECT_TRUE(read_rest(tape) == one_block);
}

TEST_F(Tapes, ThoseThatAreNeverReadLeaveTheOthersLargeRequests) {
  open();
  std::vector<Tape> tapes(300);
  for (Tape& tape : tapes) tape = tape_of(one_block);
  for (Tape& tape : std::span(tapes).first(5)) read_rest(tape);
  const std::uint64_t writes = set.stats().io.writes;
  Tape large = tape_of(many_blocks);
  EXPECT_LT(set.stats().io.writes - writes, 20);
  const std::uint64_t reads = set.stats().io.reads;
  EXPECT_TRUE(read_rest(large) == many_blocks);
  EXPECT_LT(set.stats().io.reads - reads, 20);
}

TEST_F(Tapes, OnlyTheFirstTriesTheKernelsReadAheadUnasked) {
  open();
  const Tape first = tape_of(one_block);
  Tape second = tape_of(random_bytes(1000 * payload, 1));
  read_rest(second);
  EXPECT_EQ(blocks_asked_for(), 1000);
  EXPECT_TRUE(std::ranges::none_of(tap.requests(), &IoRequest::sequential));
}

TEST_F(Tapes, AnIdleReaderGivesUpItsReadAheadAndLosesNothing) {
  open();
  Tape idle = tape_of(many_blocks);
  Bytes start(40 * payload);
  idle.read(start).value();
  std::vector<Tape> others(255);
  for (Tape& tape : others)
    (tape = set.create_tape().value()).append(std::span(start).first(1)).value();
  EXPECT_TRUE(read_rest(idle) == Bytes(many_blocks.begin() + 40 * payload, many_blocks.end()));
}

TEST_F(Tapes, ACapOrAFullDiskAppendsNothingAndCanBeTriedAgain) {
  const SimulatedDisk disk;
  options.io = {.method_factory = disk.method_factory()};
  options.max_file_bytes = 301 * page_size;
  open();
  Tape tape = set.create_tape().value();
  disk.set_fault_rate(DiskFault::no_space, 1);
  EXPECT_EQ(message_of(tape.append(one_block)),
            dir.path().string() + ": cannot extend the tapes' file: No space left on device");
  disk.set_fault_rate(DiskFault::no_space, 0);

  Tape other = tape_of(random_bytes(2 * payload, 3));
  const Result<void> refused = tape.append(many_blocks);
  EXPECT_EQ(code_of(refused), Errc::size_cap_reached);
  EXPECT_THAT(message_of(refused), HasSubstr("raise max_file_bytes"));
  other = {};
  tape.append(many_blocks).value();
  tape.rewind(TapeReading::once).value();
  EXPECT_TRUE(read_rest(tape) == many_blocks);
  EXPECT_LE(set.stats().file_peak_bytes, options.max_file_bytes);
}

TEST_F(Tapes, PreallocationDoesNotUseUpASmallCap) {
  options.max_file_bytes = 128 * page_size;
  open();
  std::vector<Tape> tapes(40);
  for (Tape& tape : tapes) EXPECT_TRUE((tape = set.create_tape().value()).append(one_block));
}

// It is written twice, so that a lost write would leave another tape's block, and once zeros.
TEST_F(Tapes, EveryFaultOfEveryRequestGivesAnErrorOrTheRightBytes) {
  options.directory = in_memory;
  options.memory_bytes = 8 * page_size;
  for (const DiskFault fault : {DiskFault::io_error, DiskFault::no_space, DiskFault::short_transfer,
                                DiskFault::flipped_bit, DiskFault::misdirected_write}) {
    for (std::uint64_t nth = 1;; ++nth) {
      const SimulatedDisk disk({.seed = nth});
      disk.inject(fault, nth);
      options.io = {.method_factory = disk.method_factory()};
      open();
      int errors = 0;
      for (const std::uint64_t seed : {1U, 2U}) {
        const Bytes bytes = random_bytes(20 * payload, seed);
        try {
          Tape tape = tape_of(bytes);
          ASSERT_TRUE(read_rest(tape) == bytes) << nth;
        } catch (const BadResultAccess& failure) {
          EXPECT_EQ(failure.error().path(), in_memory);
          ++errors;
        }
      }
      EXPECT_EQ(used_blocks(), 0);
      if (disk.fault_count() == 0) break;
      if (fault == DiskFault::flipped_bit || fault == DiskFault::misdirected_write) {
        EXPECT_EQ(errors, 1) << nth;
      }
    }
  }
}

TEST_F(Tapes, TheFailureOfADirectTapesLastWriteReachesItsFirstRead) {
  options.direct = true;
  open();
  tap.on_completion = [](const IoRequest& request, IoCompletion& completion) {
    if (request.operation == IoOperation::write) completion = {.id = request.id, .error = EIO};
  };
  Tape tape = set.create_tape().value();
  tape.append(one_block).value();
  Bytes bytes(payload);
  const Result<void> rewound = tape.rewind(TapeReading::once);
  EXPECT_EQ(rewound ? code_of(tape.read(bytes)) : code_of(rewound), std::errc::io_error);
}

TEST_F(Tapes, ADamagedBlockIsNamedAndAReadCanBeTriedAgain) {
  open();
  Tape tape = tape_of(many_blocks);
  tap.on_completion = [&](const IoRequest& request, IoCompletion&) {
    if (request.offset == 32 * page_size)
      tap.memory[request.segments[0].offset + 99] ^= std::byte{1};
  };
  Bytes got(many_blocks.size());
  EXPECT_EQ(message_of(tape.read(got)),
            dir.path().string() + " block 32: cannot read a tape: the page failed its checksum");
  ASSERT_EQ(tape.position_bytes(), 32 * payload);
  tap.on_completion = [](const IoRequest&, IoCompletion&) {};
  tape.read(std::span(got).subspan(tape.position_bytes())).value();
  EXPECT_TRUE(got == many_blocks);
}

TEST_F(Tapes, CallsOutOfOrderAndBadOptionsSayWhatIsValid) {
  open();
  Bytes room(1);
  EXPECT_THAT(message_of(set.create_tape()->read(room)), HasSubstr("before it is rewound"));
  Tape tape = tape_of(many_blocks);
  tape.read(room).value();
  EXPECT_THAT(message_of(tape.append(room)), HasSubstr("was rewound"));
  EXPECT_THAT(message_of(tape.rewind(TapeReading::once)), HasSubstr("many_times"));
  EXPECT_EQ(code_of(Tape().append(room)), Errc::closed);
  EXPECT_EQ(code_of(TapeSet().create_tape()), Errc::closed);

  for (const auto& [bad, cause] :
       {std::pair(TapeSetOptions(), "name a folder"),
        {{.directory = dir / "absent"}, "absent: cannot make a temporary file: No such"},
        {{.directory = ".", .memory_bytes = 100}, "each tape in use needs 8192"},
        {{.directory = ".", .memory_bytes = std::size_t{1} << 60}, "this process may use"},
        {{.directory = ".", .block_bytes = 5000}, "a power of two"},
        {{.directory = ".", .io_concurrency = max_io_concurrency + 1}, "use 0 to 8192"},
        {{.directory = ".", .prealloc_limit_blocks = 0}, "use 1 to 65536"}}) {
    EXPECT_THAT(message_of(TapeSet::open(bad)), HasSubstr(cause));
  }
}

TEST_F(Tapes, TheFileHasNoNameAndGoesWithTheLastTapeButNotWithAForkedChild) {
  options.io = {.method = Method::worker};
  const Holdings before = holdings();
  open();
  Tape tape = tape_of(many_blocks);
  EXPECT_TRUE(is_empty(dir.path()));
  in_own_process([&] {
    EXPECT_EQ(code_of(tape.rewind(TapeReading::once)), Errc::wrong_process);
    EXPECT_EQ(code_of(set.create_tape()), Errc::wrong_process);
    tape = {};
    set = {};
  });
  set = {};
  EXPECT_TRUE(read_rest(tape) == many_blocks);
  tape = {};
  EXPECT_EQ(holdings(), before);
}

}  // namespace
}  // namespace pageio::test
