// The record of a file's checksum, which keeps a writer with other settings from spoiling it.
#include "file/checksum_record.hpp"

#include <sys/syscall.h>
#include <sys/xattr.h>

#include <random>

#include "support/system_calls.hpp"
#include "support/writing.hpp"

namespace pageio::test {
namespace {

class Recording : public Writing {
 protected:
  void SetUp() override {
    if (::setxattr(path.c_str(), "user.trial", "1", 1, 0) != 0)
      SKIP_FOR_MISSING_FEATURE("this file system has no extended attributes");
  }

  void store_page(BlockNumber block) {
    file.grow_to(block + 1).value();
    add_to_counter(file.write(block).value());
    file.close().value();
  }

  [[nodiscard]] std::string record() const {
    std::string text(100, '\0');
    const ssize_t size = ::getxattr(path.c_str(), "user.pageio.checksum", text.data(), text.size());
    return text.substr(0, static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }

  [[nodiscard]] Result<File> open_to_write(Checksum checksum, BlockNumber first_block = 0) const {
    return pool.open_file(
        path, {.mode = OpenMode::read_write, .checksum = checksum, .first_block = first_block});
  }
};

TEST_F(Recording, AWriterWithAnyOtherSettingIsRefusedAndAReaderIsNot) {
  store_page(100'000);                         // Whatever lies before it is zeros.
  EXPECT_EQ(record(), "1 crc32c 0 0 0 4096");  // This is a stored format.
  EXPECT_THAT(message_of(open_to_write({})), HasSubstr("its pages have Checksum::crc32c(0, 0)"));
  for (const Checksum other : {Checksum::crc32c(4), Checksum::crc32c(0, 1), Checksum::postgres()})
    EXPECT_EQ(code_of(open_to_write(other)), Errc::invalid_argument);
  EXPECT_EQ(code_of(open_to_write(usual_checksum, 1)), Errc::invalid_argument);
  EXPECT_EQ(code_of(BufferPool::open()->open_file(path, file_options)), Errc::invalid_argument);
  EXPECT_TRUE(pool.open_file(path));
  EXPECT_TRUE(open_to_write(usual_checksum));
}

TEST_F(Recording, ABackupThatWasCopiedOverTheFileOpensWithItsOwnSettings) {
  store_page(0);
  make_pages(dir / "backup", 4, page_size, Checksum::crc32c(8, 5));
  write_text(path, read_text(dir / "backup"));
  EXPECT_TRUE(open_to_write(Checksum::crc32c(8, 5)));
  EXPECT_EQ(record(), "1 crc32c 8 5 0 4096");
  make_pages(dir / "backup", 4, page_size, {});
  write_text(path, read_text(dir / "backup"));
  EXPECT_TRUE(open_to_write({}));
  EXPECT_EQ(record(), "");
}

TEST_F(Recording, AFileWithoutARecordGetsOnlyOneThatItsPagesConfirm) {
  file.close().value();
  remove(path);
  make_pages(path, 40, page_size, usual_checksum);
  flip_bit(path, 100);
  open_to_write(Checksum::crc32c(0, 9)).value().overwrite(1).value().release();
  EXPECT_EQ(record(), "");
  EXPECT_TRUE(open_to_write(usual_checksum));
  EXPECT_EQ(code_of(open_to_write({})), Errc::invalid_argument);
}

TEST_F(Recording, AFileWithoutPagesBindsNobody) {
  file.close().value();
  EXPECT_TRUE(open_to_write({}));
}

// These are the steps of docs/reference/formats.md.
TEST_F(Recording, TheChecksumCanBeChangedOnPurpose) {
  store_page(3);
  const Checksum next = Checksum::crc32c(0, 7);
  file = pool.open_file(path, {.mode = OpenMode::read_write, .change_checksum = true}).value();
  for (const BlockNumber block : ascending(0, 40)) {
    const WriteGuard page = file.write(block).value();
    ASSERT_TRUE(usual_checksum.verify(page.bytes(), block));
    next.stamp(page.bytes(), block);
  }
  file.close().value();
  file = open_to_write(next).value();
  EXPECT_EQ(counter_in(file.read(3).value()), 1);
  file.close().value();
  EXPECT_EQ(code_of(open_to_write(usual_checksum)), Errc::invalid_argument);
}

TEST_F(Recording, AFileSystemWithoutAttributesWorksAsBefore) {
  crash();
  in_own_process([&] {
    for (const int call : {SYS_fgetxattr, SYS_fsetxattr}) forbid_system_call(call, EOPNOTSUPP);
    start(16, 40);
    store_page(0);
    EXPECT_EQ(stored_counter(path, 0), 1);
  });
}

TEST(ChecksumRecordFormat, ComesBackAsItWasAndAChangedOneIsRefusedOrValid) {
  using detail::ChecksumRecord;
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const auto page_bytes = static_cast<std::uint32_t>(min_page_bytes << (random() % 7));
    const ChecksumRecord record{
        trial % 4 == 0
            ? Checksum::postgres_any_page()
            : Checksum::crc32c(static_cast<std::uint32_t>(random() % (page_bytes - 3)), random()),
        random() >> (random() % 64), page_bytes};
    std::string text = record.to_text();
    ASSERT_THAT(
        ChecksumRecord::from_text(text),
        testing::Optional(testing::FieldsAre(record.checksum, record.first_block, page_bytes)));

    text.replace(random() % text.size(), random() % 3, random() % 3, "0189 -x\n"[random() % 9]);
    if (const auto changed = ChecksumRecord::from_text(text)) {
      ASSERT_EQ(changed->to_text(), text);
      ASSERT_LE(std::uint64_t{changed->checksum.offset()} + changed->checksum.field_bytes(),
                changed->page_bytes);
      ASSERT_EQ(max_page_bytes % changed->page_bytes, 0);
    }
  }
}

}  // namespace
}  // namespace pageio::test
