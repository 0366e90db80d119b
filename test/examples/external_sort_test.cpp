#include <random>

#include "support/shell.hpp"

namespace pageio::test {
namespace {

class ExternalSort : public Shell {
 protected:
  [[nodiscard]] Exit sort(const std::string& words) const {
    return shell("'" EXTERNAL_SORT "' " + words);
  }

  void expect_as_sort_does(const std::string& text) const {
    write_text(dir / "in", text);
    const Exit ours = sort("--memory-kib=256 in");
    EXPECT_EQ(ours.status, 0) << ours.err;
    EXPECT_TRUE(ours.out == shell("LC_ALL=C sort in").out) << text.substr(0, 50);
  }
};

TEST_F(ExternalSort, AgreesWithSortOnFilesLargerThanItsMemory) {
  using namespace std::string_view_literals;
  constexpr std::string_view letters = "aab \t\r\0\xC3\xA9\xFF"sv;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    std::mt19937_64 random(seed);
    std::string text;
    while (text.size() < (std::size_t{400'000} << seed)) {
      const std::size_t longest = random() % 3000 == 0 ? 400'000 : 40;
      for (std::size_t n = random() % longest; n > 0; --n)
        text += letters[random() % letters.size()];
      text += '\n';
    }
    expect_as_sort_does(seed % 2 == 0 ? text : text + "no newline");
  }
}

TEST_F(ExternalSort, AgreesWithSortAtTheEdges) {
  for (const std::string& text : {std::string(), std::string("\n"), std::string("b\n\na"),
                                  std::string(100'000, '\n'), std::string(3'000'000, 'x')}) {
    expect_as_sort_does(text);
  }
  EXPECT_EQ(shell("printf 'b\\na' | '" EXTERNAL_SORT "'").out, "a\nb\n");
}

TEST_F(ExternalSort, BadInputNamesTheCause) {
  for (const auto& [words, cause] :
       {std::pair("absent", "absent: No such file"),
        {".", "Is a directory"},
        {"--dir=absent /dev/null", "absent: cannot make a temporary file"},
        {"/etc/passwd >/dev/full", "No space left"},
        {"--memory-kib=1M", "usage:"}}) {
    const Exit exit = sort(words);
    EXPECT_NE(exit.status, 0) << words;
    EXPECT_THAT(exit.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace pageio::test
