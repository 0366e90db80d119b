// The manual's code is the examples', and its links lead somewhere.
#include <sstream>

#include "support/rig.hpp"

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
  std::vector pages{project_root / "README.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(project_root / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry);
  }
  return pages;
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
    for (const std::string fence : {"```cpp\n", "```c\n", "```python\n", "```cmake\n"}) {
      for (std::size_t at = text.find(fence); at != std::string::npos; at = text.find(fence, at)) {
        at += fence.size();
        const std::string code = without_indentation(text.substr(at, text.find("```", at) - at));
        EXPECT_TRUE(examples.find(code) != std::string::npos) << page << ":\n" << code;
        ++snippets;
      }
    }
  }
  EXPECT_GT(snippets, 5);
}

TEST(Manual, EveryLinkLeadsToAFile) {
  int links = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    const std::string text = read_text(page);
    for (std::size_t at = text.find("]("); at != std::string::npos;
         at = text.find("](", at), ++links) {
      at += 2;
      const std::string target = text.substr(at, text.find_first_of("#)", at) - at);
      EXPECT_TRUE(exists(page.parent_path() / target)) << page << ": " << target;
    }
  }
  EXPECT_GT(links, 20);
}

}  // namespace
}  // namespace pageio::test
