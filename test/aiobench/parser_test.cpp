#include <fmt/format.h>

#include <random>
#include <sstream>

#include "aiobench/base/units.hpp"
#include "aiobench/traces/trace.hpp"
#include "support/rig.hpp"

namespace aiobench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

template <class T>
T one_of(std::mt19937_64& random, std::initializer_list<T> values) {
  return values.begin()[random() % values.size()];
}

std::string noise(std::mt19937_64& random, std::string_view alphabet) {
  std::string text(random() % 12, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

BlockList parse(const std::string& text) {
  std::istringstream input(text);
  return parse_trace(input, "t").blocks(8192);
}

std::string refusal(const std::string& text) {
  try {
    parse(text);
    return "accepted";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

TEST(Units, SizesMeanTheSameInEverySpelling) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::uint64_t count = random() % 8000;
    const std::size_t power = 1 + (random() % 4);
    const std::string text = fmt::format("{}{}{}{}", count, one_of(random, {"", " "}),
                                         one_of(random, {" kmgt", " KMGT"})[power],
                                         one_of(random, {"", "b", "B", "iB", "IB"}));
    ASSERT_EQ(parse_size(text), count << (10 * power)) << text;
  }
  EXPECT_EQ(parse_size("8192"), 8192);
  EXPECT_EQ(parse_size("1.5G"), 3ULL << 29);
  EXPECT_EQ(parse_size("16Mi"), 16 << 20);
  for (const char* bad : {"", "k", "-1", "1.5", "8kk", "1e30", "nan", "inf", "0x10", "8 k b"}) {
    EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
  }
}

TEST(Units, SharesAndDurations) {
  EXPECT_EQ(parse_share("1%"), 0.01);
  EXPECT_EQ(parse_share("0.07 %"), parse_share("0.0007"));
  EXPECT_EQ(parse_share("100%"), 1);
  for (const char* bad : {"", "%", "101%", "2", "-1%", "1%%"})
    EXPECT_EQ(parse_share(bad), std::nullopt) << bad;
  EXPECT_EQ(parse_duration("0"), 0ns);
  EXPECT_EQ(parse_duration("1.5µs"), 1500ns);
  EXPECT_EQ(parse_duration("2MS"), 2ms);
  EXPECT_EQ(parse_duration("1.5min"), 90s);
  EXPECT_EQ(parse_duration("1h"), 1h);
  for (const char* bad : {"1", "us", "1y", "1e300s"})
    EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
}

TEST(Units, NumbersAreReadBackExactlyAndTakeNoUnit) {
  std::mt19937_64 random(5);
  for (int i = 0; i < 2000; ++i) {
    const double number = static_cast<double>(random() % 100'000) / 997;
    const std::string text = fmt::format("{}{}", one_of(random, {"", " "}), number);
    ASSERT_EQ(parse_number(text), number) << text;
    ASSERT_EQ(parse_number(text + one_of(random, {"%", "s", " 1", "e", ","})), std::nullopt)
        << text;
  }
  for (const char* bad : {"", "-1", "-0", "nan", "inf", "1e999"})
    EXPECT_EQ(parse_number(bad), std::nullopt) << bad;
}

TEST(Units, WhateverIsAcceptedIsInRangeAndCanBePrintedAndReadBack) {
  std::mt19937_64 random(2);
  int accepted = 0;
  for (int i = 0; i < 50'000; ++i) {
    const std::string text = noise(random, "0123456789..e-%kibus ");
    if (const auto share = parse_share(text)) {
      ASSERT_TRUE(*share >= 0 && *share <= 1) << text;
    }
    if (const auto time = parse_duration(text)) {
      ASSERT_GE(*time, 0ns) << text;
    }
    if (const auto bytes = parse_size(text); bytes && *bytes < 1024) {
      ASSERT_EQ(parse_size(format_size(*bytes)), bytes) << text;
      ++accepted;
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(Trace, IsTheSameHoweverItWasSaved) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 500; ++i) {
    const std::string end = one_of(random, {"\n", "\r\n", "\r"});
    std::string text = one_of(random, {"", "\xEF\xBB\xBF"});
    text += one_of(random, {"", "# from 2 runs", "block", "\"Block number\",,"}) + end;
    BlockList blocks(1 + (random() % 20));
    for (pageio::BlockNumber& block : blocks) {
      block = random() >> (random() % 64);
      const char* quote = one_of(random, {"", "\""});
      text += fmt::format("{}{}{}{}{}{}", one_of(random, {"", "  ", "\t"}), quote, block, quote,
                          one_of(random, {"", " ", ",", ";;", " # 7"}), end);
      if (random() % 5 == 0) text += one_of(random, {"", " ", ",,", "#"}) + end;
    }
    if (random() % 2 == 0) text.resize(text.size() - end.size());
    ASSERT_EQ(parse(text), blocks) << text;
  }
}

TEST(Trace, AnythingElseNamesTheLine) {
  for (const std::string bad :
       {"-4", "1.5", "1,024", "3 4", "12x", "0x10", "word", "#N/A", "99999999999999999999"}) {
    EXPECT_THAT(refusal("1\r\n\r\n" + bad + "\r\n2"),
                HasSubstr("t line 3: '" + bad + "' is not a block"));
  }
  EXPECT_THAT(refusal("1O\n2\n"), HasSubstr("line 1"));
  EXPECT_THAT(refusal("# nothing\n"), HasSubstr("no block numbers"));
  EXPECT_THAT(refusal(std::string("\xFF\xFE"
                                  "1\0\n\0",
                                  6)),
              HasSubstr("UTF-16"));
}

void add_pages_touched(BlockList& blocks, std::uint64_t offset, std::uint64_t bytes) {
  for (std::uint64_t at = offset; at < offset + bytes; at += 512) {
    if (at == offset || at % 8192 == 0) blocks.push_back(at / 8192);
  }
}

TEST(Trace, AnIologGivesThePagesThatItsReadsTouch) {
  std::mt19937_64 random(4);
  for (int i = 0; i < 300; ++i) {
    const std::string end = one_of(random, {"\n", "\r\n", " \n\n"});
    const std::string file = one_of(random, {"/dev/sdb", "my read 1 2", "a#b.0.0"});
    const bool timed = random() % 2 == 0;
    std::string text = one_of(random, {"", "\xEF\xBB\xBF"});
    const auto add = [&](const std::string& action) {
      text += fmt::format("{}{} {}{}", timed ? std::to_string(random() % 999) + ' ' : "", file,
                          action, end);
    };
    BlockList blocks;
    std::uint64_t others = 0;
    for (std::uint64_t runs = 1 + (random() % 2); runs > 0; --runs) {
      text += fmt::format("fio version {} iolog{}", timed ? 3 : 2, end);
      for (const char* action : {"add", "open"}) add(action);
      for (int line = 0; line < 10; ++line) {
        const std::uint64_t offset = 512 * (random() % 999);
        const std::uint64_t bytes = 512 * (1 + (random() % 40));
        const bool reads = line == 0 || random() % 2 == 0;
        add(fmt::format("{} {} {}", reads ? "read" : one_of(random, {"write", "sync", "trim"}),
                        offset, bytes));
        others += reads ? 0 : 1;
        if (reads) add_pages_touched(blocks, offset, bytes);
      }
      add("close");
    }
    std::istringstream input(text);
    const Trace trace = parse_trace(input, "t");
    ASSERT_EQ(trace.blocks(8192), blocks) << text;
    ASSERT_EQ(trace.skipped, others);
  }
}

TEST(Trace, ABadIologNamesTheLineAndTheCause) {
  for (const auto& [line, cause] : {std::pair("b read 0 1", "a second file"),
                                    {"a read 0", "expected a file, an action"},
                                    {"a raed 0 1", "none of fio's"},
                                    {"a read 1 18446744073709551615", "length is not valid"},
                                    {"fio version 4 iolog", "versions 2 and 3"}}) {
    EXPECT_THAT(refusal(std::string("fio version 2 iolog\na read 0 1\n") + line),
                testing::AllOf(HasSubstr("t line 3: "), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal("fio version 3 iolog\na read 0 1"), HasSubstr("begins with a time"));
  EXPECT_THAT(refusal("fio version 2 iolog\na write 0 1"), HasSubstr("no reads, and 1 other"));
  EXPECT_THAT(refusal("fio version 2 iolog\na read 0 9999999999999999"), HasSubstr("at most"));
  const std::string name =
      std::string(39, 'a') + "\xE2\x82\xAC";  // It straddles the excerpt's end.
  EXPECT_THAT(refusal("fio version 2 iolog\n" + name + " read 0"), HasSubstr(name + "'"));
}

TEST(Trace, PastTheLimitIsRefusedUnread) {
  const pageio::test::TempDir dir;
  pageio::test::write_text(dir / "big", "");
  std::filesystem::resize_file(dir / "big", max_trace_bytes + 1);
  EXPECT_THAT([&] { read_trace(dir / "big"); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("at most 256MiB")));
}

}  // namespace
}  // namespace aiobench
