#include "shadow/layout.h"

#include <gtest/gtest.h>

#include <utility>

namespace mapsan {
namespace {

constexpr std::int64_t kElement = 8;

HostRange elements_at(std::int64_t first, std::int64_t count) {
  return {HostAddress(static_cast<std::uintptr_t>(0x10000 + first * kElement)),
          static_cast<std::size_t>(count * kElement)};
}

Layout array(std::vector<Layout::Bounds> dimensions, bool fortran = true) {
  std::int64_t count = 1;
  for (const Layout::Bounds& bounds : dimensions) count *= bounds.extent;
  return {.variable = "f",
          .storage = elements_at(0, count),
          .element = kElement,
          .dimensions = std::move(dimensions),
          .fortran = fortran};
}

TEST(Layout, WritesFirstAndLengthInC) {
  const Layout f = array({{0, 10}}, false);
  EXPECT_EQ(f.elements(elements_at(3, 5)), "f[3:5]");
  EXPECT_EQ(f.elements(elements_at(3, 1)), "f[3]");
  EXPECT_EQ(f.section(elements_at(3, 1)), "f[3:1]");
  EXPECT_EQ(f.section(f.storage), "f");
}

TEST(Layout, CountsFromFortransLowerBound) {
  const Layout f = array({{-3, 10}});
  EXPECT_EQ(f.section(elements_at(1, 5)), "f(-2:2)");
  EXPECT_EQ(f.section(elements_at(-1, 13)), "f(-4:8)");
  EXPECT_EQ(f.elements(f.storage), "f");
}

TEST(Layout, WritesColumns) {
  const Layout f = array({{1, 4}, {1, 5}});
  EXPECT_EQ(f.section(elements_at(4, 8)), "f(:,2:3)");
  EXPECT_EQ(f.section(elements_at(5, 2)), "f(2:3,2)");
  EXPECT_EQ(f.section(elements_at(16, 8)), "f(:,5:6)");
  EXPECT_EQ(f.elements(elements_at(2, 4)), "f(3,1) to f(2,2)");
}

TEST(Layout, RoundsBytesToElements) {
  EXPECT_EQ(array({{1, 10}}).elements({elements_at(2, 1).begin + 7, 2}), "f(3:4)");
}

TEST(Layout, KeepsTheSubscriptOfAnOnlyElement) {
  const Layout f = array({{1, 1}});
  EXPECT_EQ(f.elements(f.storage), "f(1)");
  EXPECT_EQ(f.section(f.storage), "f");
}

TEST(Layout, NeedsNoLastExtent) {
  EXPECT_EQ(array({{1, 4}, {1, 0}}).section(elements_at(8, 4)), "f(:,3)");
}

TEST(Layout, GivesOnlyTheNameOfAStridedArray) {
  Layout f = array({{1, 10}});
  f.element = 0;
  EXPECT_EQ(f.section(elements_at(1, 2)), "f");
}

}  // namespace
}  // namespace mapsan
