#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <sstream>
#include <thread>

#include "examples/kv_workload.hpp"
#include "kv/pairs.hpp"
#include "os/descriptor.hpp"
#include "support/rig.hpp"
#include "support/shell.hpp"

namespace pageio::test {
namespace {

using Kv = Rig;
using testing::ThrowsMessage;

TEST_F(Kv, AgreesWithAMapAcrossReopening) {
  std::mt19937_64 random(1);
  const auto some_key = [&] { return std::to_string(random() % 900) + std::string(240, 'k'); };
  Pairs model;
  for (int life = 0; life < 3; ++life) {
    kv::Store store(path, small_kv(io));
    for (int i = 0; i < 500; ++i) {
      const std::string key = some_key();
      store.put(key, model[key] = std::string(random() % (kv::max_value_bytes + 1), 'v'));
    }
    for (int i = 0; i < 30; ++i) {
      const std::string from = some_key();
      const std::string to = std::max(from, some_key());
      EXPECT_EQ(store.get(to), model.contains(to) ? std::optional(model[to]) : std::nullopt);
      EXPECT_TRUE(pairs_in(store, {from, to}) ==
                  Pairs(model.lower_bound(from), model.lower_bound(to)));
    }
    EXPECT_EQ(store.check().keys, model.size());
    EXPECT_GE(store.check().levels, 3);
    life % 2 == 0 ? store.close() : store.commit();
  }
}

TEST_F(Kv, AScanMissesNothingWhileOthersSplitItsLeaves) {
  kv::Options options = small_kv(io);
  options.pool_bytes *= 2;
  kv::Store store(path, options);
  std::array<KvWriter, 2> writers{{{'a', 600}, {'b', 600}}};
  std::atomic<int> writing = 2;
  on_threads(3, [&](std::size_t index) {
    if (index < writers.size()) {
      while (writers[index].started < 600) writers[index].step(store);
      --writing;
      return;
    }
    while (writing > 0) {
      const std::uint64_t before = writers[0].acknowledged;
      const Pairs found = pairs_in(store);
      for (std::uint64_t n = 0; n < before; ++n)
        ASSERT_TRUE(found.contains(writers[0].pair(n).first));
    }
  });
  for (KvWriter& writer : writers) EXPECT_TRUE(writer.resume(store));
}

TEST_F(Kv, RepairsATornPageAndNamesOtherDamage) {
  kv::Store(path, small_kv(io)).close();
  for (const char* key : {"first", "second"}) {
    {
      kv::Store store(path, small_kv(io));
      for (const char* value : {"1", "2", "3"}) {
        store.put(key, value);
        store.commit();
      }
    }
    flip_bit(path, kv::page_bytes + 3000);
  }
  const auto open_and_check = [&] { return kv::Store(path, small_kv(io)).check().keys; };
  const std::filesystem::path log =
      path.string() + (file_size(dir / "table.dat.log0") > 0 ? ".log0" : ".log1");
  flip_bit(log, kv::page_bytes);
  EXPECT_THAT(open_and_check,
              ThrowsMessage<std::runtime_error>(HasSubstr("1: the log is damaged")));
  flip_bit(log, kv::page_bytes);
  EXPECT_EQ(open_and_check(), 2);

  flip_bit(path, kv::page_bytes + 3000);
  EXPECT_THAT(open_and_check, ThrowsMessage<std::runtime_error>(HasSubstr("block 1: checksum is")));
}

TEST_F(Kv, OpensAfterACrashBeforeItsFirstCommit) {
  {
    kv::Store store(path, {.create = true, .io = io});
    for (int i = 0; i < 50; ++i) store.put(std::to_string(i), std::string(200, 'v'));
  }
  EXPECT_EQ(kv::Store(path, small_kv(io)).check().keys, 0);
}

TEST_F(Kv, DoesNotReplayTheLogOfADeletedStore) {
  kv::Store(path, small_kv(io)).commit();
  std::filesystem::remove(path);
  EXPECT_THAT([&] { kv::Store(path, small_kv(io)); },
              ThrowsMessage<std::runtime_error>(HasSubstr("is missing, but its .log0 and .log1")));
  EXPECT_FALSE(exists(path));
}

struct Progress {
  std::atomic<std::uint64_t> events{0};
  std::array<KvWriter, 2> writers{{{'a'}, {'b'}}};
};

class KvKilled : public EveryMethod {
 protected:
  [[noreturn]] void work_until_killed(Progress& progress) try {
    Tap log_tap;
    kv::Options options = small_kv(io);
    options.direct = file_options.direct;
    options.io.method_factory =
        [&, taps = std::array{&tap, &log_tap},
         next = std::make_shared<std::size_t>()](const MethodContext& context) {
          Tap& fresh = *taps.at((*next)++);
          fresh.on_submit = [&](const IoRequest&) { ++progress.events; };
          return fresh.on(io).method_factory(context);
        };
    kv::Store store(path, options);
    on_threads(progress.writers.size(), [&](std::size_t index) {
      while (!HasFailure()) progress.writers[index].step(store);
    });
    std::_Exit(EXIT_FAILURE);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
    std::_Exit(EXIT_FAILURE);
  }

  // It recovers copies, so that the next child has to recover too, and can be killed at that.
  void expect_recovery(Progress& progress) const {
    const TempDir copies;
    for (const auto& entry : std::filesystem::directory_iterator(dir.path())) {
      const auto original = os::Descriptor::adopt(::open(entry.path().c_str(), O_RDONLY), "open");
      ASSERT_EQ(::flock(original.value().get(), LOCK_EX), 0);  // Invariant 12.
      std::filesystem::copy(entry, copies.path());
    }
    kv::Options options = small_kv({.method = Method::sync});
    options.pool_bytes = 1024 * kv::page_bytes;
    const kv::Store store(copies / path.filename(), options);
    EXPECT_NO_THROW((void)store.check());
    for (KvWriter& writer : progress.writers) ASSERT_TRUE(writer.resume(store));
  }
};

TEST_P(KvKilled, RecoversEveryAcknowledgedWrite) {
  void* shared =
      ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Progress& progress = *new (shared) Progress;
  std::mt19937_64 random(1);
  const std::uint64_t kills = sanitized ? 12 : std::max<std::uint64_t>(200 / sweep_stride(), 12);
  for (std::uint64_t kill = 0; kill < kills; ++kill) {
    const std::uint64_t moment = progress.events + 1 + (random() % 150);
    const pid_t child = ::fork();
    if (child == 0) work_until_killed(progress);
    while (progress.events < moment && is_alive(child)) std::this_thread::yield();
    ::kill(child, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "status " << status;
    ASSERT_NO_FATAL_FAILURE(expect_recovery(progress)) << "after kill " << kill;
  }
  EXPECT_GT(progress.writers[0].acknowledged, kills);
}

INSTANTIATE_TEST_SUITE_P(
    On, KvKilled,
    testing::Values(Variant{"sync", {.method = Method::sync}},
                    Variant{"worker", {.method = Method::worker}},
                    Variant{"io_uring_direct", {.method = Method::io_uring}, true}),
    [](const auto& variant) { return variant.param.name; });

TEST(KvPairs, AreTheSameHoweverTheyWereSaved) {
  std::mt19937_64 random(1);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::pair<std::string, std::string>> pairs(random() % 6);
    std::string text = pick({"", "\xEF\xBB\xBF"});
    for (auto& [key, value] : pairs) {
      key = pick({"a", " b ", "é", "#", "\"q\""});
      value = pick({"", "1", " x\ty ", "=1+1"});
      text.append(pick({"", "\n", " \r\n"})).append(key).append("\t").append(value);
      if (&key != &pairs.back().first || random() % 2 == 0) text += pick({"\n", "\r\n", "\r"});
    }
    std::istringstream input(text);
    kv::PairReader reader(input);
    decltype(pairs) found;
    while (const auto pair = reader.next()) found.emplace_back(*pair);
    EXPECT_EQ(found, pairs) << text;
  }
}

class KvCommand : public Shell {
 protected:
  [[nodiscard]] Exit kv(const std::string& words) const { return shell("'" KV "' " + words); }
};

TEST_F(KvCommand, LoadsGetsScansAndChecks) {
  write_text(dir / "fruit.tsv", "pear\tgreen\napple\tred\nfig\tpurple\napple\tyellow\n");
  EXPECT_EQ(kv("load db fruit.tsv").out, "stored 4\n");
  EXPECT_EQ(kv("--method=worker get db apple").out, "yellow\n");
  EXPECT_EQ(kv("scan db").out, "apple\tyellow\nfig\tpurple\npear\tgreen\n");
  EXPECT_EQ(kv("scan db b pear").out, "fig\tpurple\n");
  EXPECT_EQ(kv("check db").out, "ok: 3 keys in 2 pages, 2 levels\n");
  EXPECT_EQ(kv("get db plum").status, 1);
}

TEST_F(KvCommand, StoresTheBytesThatItsManualShows) {
  write_text(dir / "one.tsv", "a\t1\n");
  EXPECT_EQ(kv("load db one.tsv").status, 0);
  EXPECT_EQ(shell("for at in 0 4096; do od -An -tx1 -w29 -j$at -N29 db | tr -d ' '; done").out,
            "a321633d6b766e31010000000000000000010000000100000000000000\n"
            "02568d926b766e31000000000000000000010001006101003100000000\n");
}

TEST_F(KvCommand, BadInputNamesTheCauseAndLosesNothing) {
  write_text(dir / "bad.tsv", "a\t1\nb 2\n");
  write_text(dir / "long.tsv", "a\t" + std::string(701, 'v'));
  for (const auto& [words, cause] :
       {std::pair("load db <bad.tsv", "standard input line 2: there is no tab"),
        {"load db long.tsv", "line 1: the value has 701 bytes, and may have 700"},
        {"load db /dev/zero", "binary or UTF-16"},
        {"load db .", "Is a directory"},
        {"load other absent.tsv", "absent.tsv: No such file"},
        {"get other a", "other: no such store"},
        {"load bad.tsv long.tsv", "bad.tsv.log0: cannot open"},
        {"--method=fast check db", "usage:"},
        {"get db", "usage:"}}) {
    const Exit exit = kv(words);
    EXPECT_NE(exit.status, 0) << words;
    EXPECT_THAT(exit.err, HasSubstr(cause));
  }
  EXPECT_EQ(kv("scan db").out, "a\t1\n");
  EXPECT_EQ(shell("cat bad.tsv; ls").out, "a\t1\nb 2\nbad.tsv\ndb\ndb.log0\ndb.log1\nlong.tsv\n");
}

}  // namespace
}  // namespace pageio::test
