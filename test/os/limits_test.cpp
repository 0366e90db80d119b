#include "os/limits.hpp"

#include "os/thread.hpp"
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

TEST(CgroupLimit, OfCpusIsTheLowestQuotaRoundedUpInEitherVersion) {
  const TempDir dir;
  write_text(dir / "self", "5:cpu,cpuacct:/x\n3:cpuset:/y\n0::/a/b\n");
  write_text(dir / "a/b/cpu.max", "max 100000\n");
  write_text(dir / "cpu/x/cpu.cfs_quota_us", "-1\n");
  write_text(dir / "cpu/x/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(os::cgroup_cpu_limit(dir / "self", dir.path()), std::nullopt);
  write_text(dir / "a/cpu.max", "450000 100000\n");
  EXPECT_EQ(os::cgroup_cpu_limit(dir / "self", dir.path()), 5);
  write_text(dir / "cpu/x/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(os::cgroup_cpu_limit(dir / "self", dir.path()), 2);
}

TEST(CgroupLimit, OfCpusCountsForTheUsableOnes) {
  with_private_mounts([] {
    mount_tmpfs("/sys/fs/cgroup");
    write_text("/sys/fs/cgroup/cpu.max", "50000 100000\n");
    EXPECT_EQ(os::usable_cpus(), 1);
  });
}

}  // namespace
}  // namespace pageio::test
