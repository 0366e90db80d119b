#include <memory>

#include "support/rig.hpp"

namespace pageio::test {
namespace {

template <class Guard>
concept ShowsBytes = requires { std::declval<Guard>().bytes(); };

// Nothing that a temporary gives may dangle.
static_assert(std::is_same_v<decltype(std::declval<Result<Pin>>().value()), Pin>);
static_assert(std::is_same_v<decltype(*std::declval<Result<Pin>>()), Pin>);
static_assert(ShowsBytes<ReadGuard&> && !ShowsBytes<ReadGuard> && !ShowsBytes<WriteGuard>);
static_assert(!std::is_copy_constructible_v<Pin> && std::is_nothrow_move_assignable_v<ReadGuard>);

TEST(Result, ValueThrowsTheError) {
  const Result<int> failed = Error(Errc::busy, {.operation = "close", .path = "a.dat", .block = 7});
  EXPECT_FALSE(failed.has_value());
  EXPECT_EQ(failed.value_or(3), 3);
  try {
    FAIL() << failed.value();
  } catch (const BadResultAccess& thrown) {
    EXPECT_EQ(thrown.error().code(), Errc::busy);
    EXPECT_STREQ(thrown.what(), "a.dat block 7: cannot close: a page is pinned: release it first");
  }
  EXPECT_THROW(Result<void>(failed.error()).value(), BadResultAccess);
}

TEST(Result, HoldsAMoveOnlyValue) {
  Result<std::unique_ptr<int>> result = std::make_unique<int>(5);
  EXPECT_EQ(*std::move(result).value(), 5);
}

TEST(Error, SaysWhereAndWhat) {
  const Error error(std::make_error_code(std::errc::io_error),
                    {.operation = "read", .path = "a.dat", .block = 0});
  EXPECT_EQ(error.operation(), "read");
  EXPECT_EQ(error.path(), "a.dat");
  EXPECT_EQ(error.block(), 0);
  EXPECT_EQ(error.message(), "a.dat block 0: cannot read: Input/output error");
  EXPECT_EQ(Error(Errc::closed).message(), "the file or its pool is closed");
  EXPECT_EQ(Error(Errc::closed, {.operation = "x", .detail = "because"}).message(), "because");
}

}  // namespace
}  // namespace pageio::test
