// One file's place in the kernel's page cache. Needs no privileges, and touches no other file.
#pragma once

#include <filesystem>
#include <optional>

namespace aiobench {

// How far the share that is cached may be from none, or from all, and still count as that.
inline constexpr double residency_tolerance = 0.02;

class PageCache {
 public:
  explicit PageCache(std::filesystem::path path);
  PageCache(const PageCache&) = delete;
  PageCache& operator=(const PageCache&) = delete;
  ~PageCache();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  void evict() const;
  void make_cold() const;  // Evicts, and throws unless that is seen to have worked.
  void load() const;

  // Nothing where the kernel will not say: for a file that the user neither owns nor may write, it
  // claims that all is cached.
  [[nodiscard]] std::optional<double> resident_share() const;

  // The share that is holes or unwritten extents. An unwritten extent counts only while it is not
  // cached.
  [[nodiscard]] double unwritten_share() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace aiobench
