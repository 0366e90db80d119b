// The manual's code and output are the examples', and its links lead somewhere.
#include <cctype>
#include <set>
#include <sstream>

#include "support/shell.hpp"

namespace pageio::test {
namespace {

const std::filesystem::path project_root = PROJECT_ROOT;

std::string without_indentation(const std::string& text) {
  std::string joined;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) joined += line + '\n';
  return joined;
}

std::vector<std::filesystem::path> manual_pages() {
  std::vector pages{project_root / "README.md", project_root / "CHANGELOG.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(project_root / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry);
  }
  return pages;
}

// The contents of the fenced blocks that are marked as being in this language.
std::vector<std::string> blocks_in(const std::string& text, const std::string& language) {
  std::vector<std::string> blocks;
  const std::string fence = "```" + language + '\n';
  for (std::size_t at = text.find(fence); at != std::string::npos; at = text.find(fence, at)) {
    at += fence.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

// The names by which links refer to a page's headings, as GitHub makes them.
std::set<std::string> anchors_of(const std::filesystem::path& page) {
  std::set<std::string> anchors;
  std::istringstream lines(read_text(page));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) continue;
    std::string anchor;
    for (const char c : line.substr(line.find(' ') + 1)) {
      const auto byte = static_cast<unsigned char>(c);
      if (c == ' ' || c == '-') anchor += '-';
      if (c == '_' || std::isalnum(byte) != 0) anchor += static_cast<char>(std::tolower(byte));
    }
    anchors.insert(anchor);
  }
  return anchors;
}

TEST(Manual, EverySnippetComesFromAnExample) {
  std::string examples;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(project_root / "docs/examples")) {
    if (entry.is_regular_file() && entry.path().extension() != ".md")
      examples += without_indentation(read_text(entry));
  }
  int snippets = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    const std::string text = read_text(page);
    for (const std::string language : {"cpp", "c", "python", "cmake"}) {
      for (const std::string& block : blocks_in(text, language)) {
        const std::string code = without_indentation(block);
        EXPECT_TRUE(examples.find(code) != std::string::npos) << page << ":\n" << code;
        ++snippets;
      }
    }
  }
  EXPECT_GT(snippets, 5);
}

TEST(Manual, EveryLinkLeadsToAFileAndItsHeading) {
  int links = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    std::string text = read_text(page);
    // A lambda looks like a link.
    for (const std::string& code : blocks_in(text, "cpp")) text.erase(text.find(code), code.size());
    for (std::size_t at = text.find("]("); at != std::string::npos;
         at = text.find("](", at), ++links) {
      at += 2;
      const std::string link = text.substr(at, text.find(')', at) - at);
      const std::size_t hash = link.find('#');
      const auto target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      EXPECT_TRUE(exists(target) &&
                  (hash == std::string::npos || anchors_of(target).contains(link.substr(hash + 1))))
          << page << ": " << link;
    }
  }
  EXPECT_GT(links, 20);
}

class EngineGuide : public Shell {};

TEST_F(EngineGuide, ShowsAllThatItsProgramPrints) {
  std::string shown;
  for (const std::string& block :
       blocks_in(read_text(project_root / "docs/engine-guide.md"), "output"))
    shown += block;
  const Exit run = shell("'" GUIDE "'");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, shown);
}

}  // namespace
}  // namespace pageio::test
