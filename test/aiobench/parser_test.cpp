#include <fmt/format.h>

#include <random>

#include "aiobench/base/units.hpp"
#include "aiobench/choices.hpp"
#include "support/rig.hpp"

namespace aiobench {
namespace {

using namespace std::chrono_literals;

std::string noise(std::mt19937_64& random, std::string_view alphabet) {
  std::string text(random() % 12, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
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

}  // namespace
}  // namespace aiobench
