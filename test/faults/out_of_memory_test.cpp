// Running out of memory after start-up gives an error or bad_alloc, and leaves everything usable.
#include <pageio/tape.hpp>

#include <csignal>

#include "support/allocation_sweep.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class OutOfMemory : public AllocationSweep {
 protected:
  void prepare_pool() {
    std::filesystem::remove(path);
    file_options.mode = OpenMode::create;
    pool_options.flush_log = [this](Lsn lsn) { return hook_falls_short ? 0 : lsn; };
    open(16, 0);
    file.extend(counters.size()).value();
    counters = {};
  }

  void change(const File& in, BlockNumber block) {
    attempt(
        [&]() -> Result<void> {
          Result<WriteGuard> page = in.write(block);
          if (!page) return page.error();
          page->mark_dirty(++log_end);
          add_to_counter(*std::move(page));
          if (&in == &file) ++counters.at(block);
          return {};
        },
        Errc::log_failed);
  }

  void change_every_page() {
    for (BlockNumber block = 0; block < counters.size(); ++block) change(file, block);
  }

  // A failure costs at most its own call: the pages come in order, and none is left out.
  void read_to_the_end(ReadStream& stream) {
    for (BlockNumber block = 0, calls = 0; block < counters.size() && calls < 100; ++calls) {
      attempt([&]() -> Result<void> {
        Result<Pin> pin = stream.next().value_or(Error(Errc::closed));
        if (!pin) return pin.error();
        const ReadGuard page = std::move(*pin).read();
        require_that(page.block() == block && counter_in(page) == counters.at(block));
        ++block;
        return {};
      });
    }
  }

  // Workers need memory to be given a directory. So a destructor can fail to sync the name of a new
  // file, and the pool's close then says so.
  [[nodiscard]] std::error_code unsynced_name() const {
    return io.method == Method::worker ? Errc::changes_lost : std::error_code();
  }

  void verify_pool() {
    if (code_of(file.pin(0)) != Errc::closed) {
      EXPECT_TRUE(can_pin_every_frame());
    }
    EXPECT_THAT(code_of(pool.close()),
                testing::AnyOf(std::error_code(), Errc::closed, unsynced_name()));
    for (BlockNumber block = 0; block < counters.size(); ++block) {
      EXPECT_EQ(stored_counter(path, block), counters.at(block));
    }
  }

  std::array<std::uint64_t, 40> counters{};
  std::atomic<bool> hook_falls_short = false;
  Lsn log_end = 0;
  const TempDir folder{in_memory};
};

TEST_P(OutOfMemory, InAPoolLosesNoChange) {
  path = folder / "table";
  const std::filesystem::path other_path = folder / "other";
  pool_options.background_writer = io.method != Method::sync;
  const auto work = [&] {
    change_every_page();
    attempt([&] { return file.pin(1000); }, Errc::out_of_range);
    attempt([&] { return pool.checkpoint(); });
    hook_falls_short = true;
    change_every_page();
    attempt([&] { return file.flush(); }, Errc::log_failed);
    hook_falls_short = false;
    attempt([&] { return pool.checkpoint(); }, Errc::log_failed);
    attempt([&] { return file.grow_to(50); });
    attempt([&] { return file.truncate(counters.size()); });
    attempt([&] { return file.drop_clean_pages(); });
    attempt([&] { return (void)pool.stats(), (void)pool.requests_in_flight(), Result<void>(); });
    for (int life = 0; life < 3; ++life) {
      File other;
      if (!attempt([&]() -> Result<void> {
            Result<File> opened = pool.open_file(other_path, file_options);
            if (!opened) return opened.error();
            other = *std::move(opened);
            return other.grow_to(20);
          }))
        continue;
      for (BlockNumber block = 0; block < 20; ++block) change(other, block);
      if (life == 0) attempt([&] { return other.close(); });
      if (life == 1) attempt([&] { return other.discard(); });
    }
    change_every_page();
    attempt([&] { return pool.close(); }, unsynced_name());
  };
  sweep([&] { prepare_pool(); }, work, [&] { verify_pool(); });
}

TEST_P(OutOfMemory, InAStreamLosesNoBlock) {
  path = folder / "table";
  const auto scan = [&](auto make) {
    attempt([&]() -> Result<void> {
      Result<ReadStream> stream = make();
      if (!stream) return stream.error();
      read_to_the_end(*stream);
      stream->reset();
      (void)stream->next();
      return {};
    });
  };
  const auto work = [&] {
    change_every_page();
    scan([&] { return file.stream(BlockRange::between(0, counters.size())); });
    scan([&] { return file.stream(ascending(0, counters.size())); });
    scan([&] {
      return pool.stream([&, next = BlockNumber{0}]() mutable {
        return StreamItem{.block = next++, .file = &file};
      });
    });
  };
  sweep([&] { prepare_pool(); }, work, [&] { verify_pool(); });
}

TEST_P(OutOfMemory, DoesNotStopDestructors) {
  path = folder / "table";
  File other;
  ReadStream stream;
  const auto prepare = [&] {
    prepare_pool();
    other = open_file(folder / "other");
    other.grow_to(20).value();
    change_every_page();
    for (const BlockNumber block : ascending(0, 4)) change(other, block);
    stream = file.stream(BlockRange::between(0, 40)).value();
    next_of(stream).value();
  };
  const Holdings before = holdings();
  prepare();
  {
    const AllocationFailure failing(1, /*lasting=*/true);
    other = {};
    const std::optional<Lsn> oldest = pool.oldest_dirty_lsn();
    pool.note_log_durable(log_end);
    pool = {};
    file = {};
    stream = {};
    require_that(oldest.has_value());
  }
  for (const BlockNumber block : ascending(0, 40)) EXPECT_EQ(stored_counter(path, block), 1);
  EXPECT_EQ(holdings(), before);
}

TEST_P(OutOfMemory, InATapeAppendsAllOrNothingAndReadsOn) {
  constexpr std::size_t piece = 5000;
  const Bytes bytes = random_bytes(30 * piece, 1);
  TapeSet set;
  std::array<Tape, 3> tapes;
  std::array<Bytes, 3> back;
  const auto prepare = [&] {
    set = TapeSet::open({.directory = folder.path(),
                         .memory_bytes = 24 * page_size,
                         .block_bytes = page_size,
                         .prealloc_first_blocks = 1,
                         .prealloc_limit_blocks = 2,
                         .io = io})
              .value();
    for (Tape& tape : tapes) tape = set.create_tape().value();
    back.fill(Bytes(bytes.size()));
  };
  // It goes on from wherever an earlier call stopped.
  const auto write = [&] {
    for (std::size_t turn = 0; turn < 3 * bytes.size() / piece; ++turn) {
      Tape& tape = tapes.at(turn % 3);
      if (tape.size_bytes() == bytes.size()) continue;
      attempt([&] { return tape.append(std::span(bytes).subspan(tape.size_bytes(), piece)); });
    }
  };
  const auto read = [&](std::size_t i) {
    Tape& tape = tapes.at(i);
    if (tape.size_bytes() < bytes.size()) return;
    if (tape.position_bytes() == 0 &&
        !attempt([&] { return tape.rewind(TapeReading::many_times); }))
      return;
    attempt([&] { return tape.read(std::span(back.at(i)).subspan(tape.position_bytes())); });
  };
  const auto work = [&] {
    attempt([&] { return set.create_tape(); });
    write();
    for (std::size_t i = 0; i < tapes.size(); ++i) read(i);
  };
  sweep(prepare, work, [&] {
    work();
    for (const Bytes& each : back) EXPECT_TRUE(each == bytes);
    tapes = {};
    EXPECT_EQ(set.stats().used_bytes, 0);
    set = {};
  });
}

INSTANTIATE_TEST_SUITE_P(On, OutOfMemory, methods_that_allocate_differently,
                         [](const auto& variant) { return variant.param.name; });

using OutOfMemoryWithWorkers = Rig;

TEST_F(OutOfMemoryWithWorkers, ThatDieGivesAnErrorUntilThereIsSomeAgain) {
  io = {.method = Method::worker, .io_workers = 1, .always_offload = true};
  open(16, 8);
  const int worker = pool.stats().workers.process_ids.at(0);
  {
    const AllocationFailure failing(1, /*lasting=*/true);
    ::kill(worker, SIGKILL);
    EXPECT_THROW((void)file.pin(0), std::bad_alloc);
  }
  wait_until([&] { return file.pin(0).has_value(); });
}

}  // namespace
}  // namespace pageio::test
