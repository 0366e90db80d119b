#include "os/limits.hpp"

#include "support/rig.hpp"

namespace pageio::test {
namespace {

TEST(CgroupLimit, IsTheLowestOfTheGroupAndItsParents) {
  const TempDir dir;
  write_text(dir / "self", "0::/a/b/c\n");
  write_text(dir / "a/b/c/memory.max", "max\n");
  EXPECT_EQ(os::cgroup_memory_limit(dir / "self", dir.path()), std::nullopt);
  write_text(dir / "a/b/memory.max", "9000\n");
  write_text(dir / "a/memory.max", "7000\n");
  write_text(dir / "other/memory.max", "1\n");
  EXPECT_EQ(os::cgroup_memory_limit(dir / "self", dir.path()), 7000);
}

TEST(CgroupLimit, IsFoundInVersion1AndAtTheRootOfAContainer) {
  const TempDir dir;
  write_text(dir / "self", "5:cpu,cpuacct:/x\n4:memory:/docker/not:mounted\n0::/\n");
  write_text(dir / "memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(os::cgroup_memory_limit(dir / "self", dir.path()), 4096);
  EXPECT_EQ(os::cgroup_memory_limit(dir / "absent", dir.path()), std::nullopt);
}

}  // namespace
}  // namespace pageio::test
