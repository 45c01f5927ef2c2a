#include "process/remap.h"

#include <gtest/gtest.h>

#include <span>

#include "process/own_memory.h"

namespace mapsan {
namespace {

constexpr std::size_t kPages = 9;

std::span<char> fresh_pages() {
  return {static_cast<char*>(zeroed_pages(kPages * kPageSize)), kPages * kPageSize};
}

TEST(RemapPages, MovesPagesOfSeveralMemoryMappings) {
  const std::span<char> from = fresh_pages();
  const std::span<char> to = fresh_pages();
  for (std::size_t page = 0; page < kPages; ++page)
    from[page * kPageSize] = static_cast<char>(page + 1);
  ASSERT_EQ(madvise(&from[2 * kPageSize], 3 * kPageSize, MADV_DONTFORK), 0);
  ASSERT_TRUE(
      remap_pages(HostAddress(from.data()).value(), HostAddress(to.data()).value(), from.size()));
  for (std::size_t page = 0; page < kPages; ++page) {
    EXPECT_EQ(to[page * kPageSize], static_cast<char>(page + 1));
    EXPECT_EQ(from[page * kPageSize], 0);
  }
}

TEST(RemapPages, MovesNoneUnlessItCanMoveAll) {
  const std::span<char> from = fresh_pages();
  from[0] = 1;
  ASSERT_EQ(syscall(SYS_munmap, &from[(kPages - 1) * kPageSize], kPageSize), 0);
  EXPECT_FALSE(remap_pages(HostAddress(from.data()).value(),
                           HostAddress(fresh_pages().data()).value(), from.size()));
  EXPECT_EQ(from[0], 1);
}

}  // namespace
}  // namespace mapsan
