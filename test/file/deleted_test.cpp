// Files that are deleted or replaced while they are open.
#include <sys/syscall.h>

#include "os/file.hpp"
#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

TEST_P(EveryMethod, Invariant10_ChangesToAFileThatHasLostItsNameAreNeverCalledDurable) {
  file_options.mode = OpenMode::create;
  for (const bool is_replaced : {false, true}) {
    open(16, 4);
    const File other = open_file(dir / "other");
    other.grow_to(1).value();
    pool.checkpoint().value();
    write_text(dir / "new", "");
    is_replaced ? rename(dir / "new", path) : void(remove(path));
    EXPECT_TRUE(file.flush());  // Nothing has changed.

    file.overwrite(0).value();
    add_to_counter(other.write(0).value());
    const std::uint64_t syncs = other.stats().io.syncs;
    for (int attempt = 0; attempt < 2; ++attempt) {
      for (const std::error_code code :
           {code_of(pool.checkpoint()), code_of(file.flush()), code_of(file.close())})
        EXPECT_EQ(code, Errc::file_deleted);
    }
    EXPECT_EQ(other.stats().io.syncs, syncs + 1);
    EXPECT_TRUE(file.pin(3));
    file.discard().value();
    EXPECT_TRUE(pool.close());
  }
}

using Deleting = Writing;

TEST_F(Deleting, APoolThatStaysOpenForSuchAFileStoresTheOthers) {
  const File other = open_file(dir / "other");
  add_to_counter(other.write(other.extend(1).value()).value());
  remove(path);
  EXPECT_EQ(code_of(pool.close()), Errc::file_deleted);
  EXPECT_EQ(code_of(other.pin(0)), Errc::closed);
  EXPECT_EQ(stored_counter(dir / "other", 0), 1);
  file = {};
  EXPECT_EQ(code_of(pool.close()), Errc::changes_lost);
}

TEST_F(Deleting, AFileThatWasRenamedOrUnchangedOrNeverHadANameIsNoFailure) {
  rename(path, dir / "renamed");
  make_pages(dir / "unchanged", 1, page_size, usual_checksum);
  const File unchanged = open_file(dir / "unchanged");
  remove(dir / "unchanged");
  const os::Descriptor unnamed = os::open_unnamed_file(dir.path()).value();
  const File temporary = pool.open_descriptor(unnamed.get(), file_options).value();
  temporary.extend(1).value();
  EXPECT_TRUE(pool.close());
}

TEST_F(Deleting, AndResizingAreNoticedWhereStatxIsRefused) {
  crash();
  in_own_process([&] {
    forbid_system_call(SYS_statx, EPERM);
    start(16, 40);
    resize_file(path, 50 * page_size);
    EXPECT_EQ(code_of(file.extend(1)), Errc::file_grew);
    EXPECT_EQ(file_size(path), 50 * page_size);
    remove(path);
    EXPECT_EQ(code_of(file.flush()), Errc::file_deleted);
  });
}

}  // namespace
}  // namespace pageio::test
