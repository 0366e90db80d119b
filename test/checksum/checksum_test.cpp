#include "checksum/checksum.hpp"

#include <bit>
#include <cstring>

#include "checksum/postgres.hpp"
#include "support/rig.hpp"

namespace pageio::test {
namespace {

// CRC-32C as its definition has it, a bit at a time.
std::uint32_t bitwise_crc32c(const Bytes& bytes) {
  std::uint32_t crc = ~0U;
  for (const std::byte byte : bytes) {
    crc ^= std::to_integer<std::uint32_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
  }
  return ~crc;
}

Bytes counting_page(std::size_t size) {
  Bytes page(size);
  for (std::size_t i = 0; i < size; ++i) page[i] = static_cast<std::byte>(i % 251);
  return page;
}

TEST(Checksum, Crc32cFollowsItsSpecification) {
  const auto digits = std::as_bytes(std::span("123456789", 9));
  ASSERT_EQ(bitwise_crc32c(Bytes(digits.begin(), digits.end())), 0xE3069283);

  constexpr std::uint64_t block = 0x0102030405060708;
  constexpr std::uint64_t salt = 0xF1F2F3F4F5F6F7F8;
  for (std::uint32_t size = min_page_bytes; size <= max_page_bytes; size *= 2) {
    for (const std::uint32_t offset : {0U, 1U, 517U, size - 4}) {
      Bytes page = random_bytes(size, offset);
      Bytes covered = page;
      covered.erase(covered.begin() + offset, covered.begin() + offset + 4);
      for (const std::uint64_t number : {salt, block}) {
        for (int shift = 56; shift >= 0; shift -= 8) {
          covered.insert(covered.begin(), static_cast<std::byte>(number >> shift));
        }
      }
      Checksum::crc32c(offset, salt).stamp(page, block);
      for (std::uint32_t i = 0; i < 4; ++i) {
        ASSERT_EQ(page[offset + i], static_cast<std::byte>(bitwise_crc32c(covered) >> (8 * i)));
      }
    }
  }
}

// The vectors of docs/reference/formats.md.
TEST(Checksum, StoredFormatsDoNotChange) {
  using detail::computed_checksum;
  EXPECT_EQ(computed_checksum(Checksum::crc32c(0), counting_page(8192), 0), 0x4F8BAD4E);
  EXPECT_EQ(computed_checksum(Checksum::crc32c(0), counting_page(8192), 1), 0x70530B26);
  EXPECT_EQ(computed_checksum(Checksum::crc32c(1020, 7), counting_page(1024), 1ULL << 32),
            0xF8778AFF);
  if (std::endian::native != std::endian::little) return;
  EXPECT_EQ(computed_checksum(Checksum::postgres(), counting_page(8192), 0), 0x1DE0);
  EXPECT_EQ(computed_checksum(Checksum::postgres(), counting_page(8192), 131072), 0x1DDE);
}

class EveryKernel : public testing::TestWithParam<detail::PostgresKernel> {};

TEST_P(EveryKernel, AgreesWithThePortableLoop) {
  if (!GetParam().supported) GTEST_SKIP() << "this CPU has no " << GetParam().name;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Bytes bytes = random_bytes((min_page_bytes << (seed % 7)) + 1, seed);
    const auto page = std::span(bytes).subspan(1);  // Not aligned.
    ASSERT_EQ(GetParam().compute(page, seed), detail::postgres_kernels()[0].compute(page, seed));
  }
}

INSTANTIATE_TEST_SUITE_P(Postgres, EveryKernel,
                         testing::ValuesIn(detail::postgres_kernels().begin() + 1,
                                           detail::postgres_kernels().end()),
                         [](const auto& kernel) { return std::string(kernel.param.name); });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(EveryKernel);

TEST(Checksum, FindsAChangeInAnyByteAndAMisplacedPage) {
  for (const Checksum checksum : {Checksum::crc32c(100), Checksum::postgres()}) {
    Bytes page = random_bytes(1024, 1);
    checksum.stamp(page, 5);
    ASSERT_TRUE(checksum.verify(page, 5));
    EXPECT_FALSE(checksum.verify(page, 6));
    for (std::byte& byte : page) {
      byte ^= std::byte{4};
      ASSERT_FALSE(checksum.verify(page, 5)) << "byte " << &byte - page.data();
      byte ^= std::byte{4};
    }
  }
}

TEST(Checksum, OnlyAnAllZeroPageNeedsNone) {
  for (const Checksum checksum : {Checksum::crc32c(0, 9), Checksum::postgres()}) {
    Bytes page(8192);
    EXPECT_TRUE(checksum.verify(page, 3));
    page.back() = std::byte{1};
    EXPECT_FALSE(checksum.verify(page, 3));
  }
}

TEST(Checksum, NoneLeavesThePageAlone) {
  Bytes page = random_bytes(1024, 2);
  Checksum::none().stamp(page, 1);
  EXPECT_EQ(page, random_bytes(1024, 2));
  EXPECT_TRUE(Checksum::none().verify(page, 2));
}

// The first two are as release 0.2 stored an empty page, and one without PostgreSQL's header.
TEST_P(EveryMethod, APostgresPageThatClaimsToBeNewMustBeZerosUnlessAnyPageIsAllowed) {
  for (const BlockNumber block : {0U, 1U}) {
    Bytes page(page_size);
    page[100] = static_cast<std::byte>(block);
    const auto sum =
        static_cast<std::uint16_t>(detail::computed_checksum(Checksum::postgres(), page, block));
    std::memcpy(&page[8], &sum, sizeof sum);
    pwrite_bytes(path, block * page_size, page);
  }
  open_pool(16);
  file_options.mode = OpenMode::read_write;
  file_options.checksum = Checksum::postgres();
  file = open_file(path);
  for (const BlockNumber block : {0U, 1U})
    EXPECT_THAT(message_of(file.pin(block)), HasSubstr("postgres_any_page"));
  file.close().value();

  file_options.checksum = Checksum::postgres_any_page();
  file = open_file(path);
  for (const BlockNumber block : {0U, 1U}) file.write(block).value().mark_dirty();
  file.close().value();
  EXPECT_EQ(pread_bytes(path, 0, page_size), Bytes(page_size));
  file = open_file(path);
  EXPECT_TRUE(scans({0, 1}));
}

TEST_P(EveryMethod, APostgresPageThatCouldNotBeReadBackIsNotWritten) {
  file_options.mode = OpenMode::create;
  file_options.checksum = Checksum::postgres();
  open(16, 0);
  file.extend(3).value();
  for (const auto& [block, offset] : {std::pair(0U, 8U), {1U, 100U}, {2U, 14U}}) {
    const WriteGuard page = file.write(block).value();
    page.bytes()[offset] = std::byte{1};
  }
  EXPECT_THAT(message_of(file.flush()), HasSubstr("block 1: its pd_upper is 0"));
  EXPECT_EQ(pread_bytes(path, 0, 2 * page_size), Bytes(2 * page_size));
  const Bytes in_use = pread_bytes(path, 2 * page_size, page_size);
  EXPECT_TRUE(in_use[14] == std::byte{1} && Checksum::postgres().verify(in_use, 2));
}

}  // namespace
}  // namespace pageio::test
