#include "shadow/caps.h"

#include <gtest/gtest.h>

namespace mapsan {
namespace {

TEST(Caps, NumbersHaveSeparators) {
  EXPECT_EQ(caps::number(512), "512");
  EXPECT_EQ(caps::number(4096), "4,096");
  EXPECT_EQ(caps::number(1 << 20), "1,048,576");
}

TEST(Caps, SizesAreExact) {
  EXPECT_EQ(caps::bytes(1024), "1,024 bytes");
  EXPECT_EQ(caps::bytes(4097), "4,097 bytes");
  EXPECT_EQ(caps::bytes(16 << 10), "16 KiB");
  EXPECT_EQ(caps::bytes(16 << 20), "16 MiB");
  EXPECT_EQ(caps::bytes(std::uint64_t{2} << 30), "2 GiB");
}

}  // namespace
}  // namespace mapsan
