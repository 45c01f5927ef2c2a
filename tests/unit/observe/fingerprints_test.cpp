#include "observe/contents/fingerprints.h"

#include <gtest/gtest.h>

#include <array>

#include "tests/unit/shadow/fixture.h"

namespace mapsan {
namespace {

using C = Fingerprints;

class TwoSides : public testing::Test {
 protected:
  TwoSides() { look(C::Since::transfer); }
  bool look(C::Since since) { return contents.observe(HostAddress(1000), host, device, since); }
  [[nodiscard]] bool has(std::size_t offset, C::Flags flags) const {
    return (contents.flags(range(1000 + offset, 1)) & flags) != 0;
  }

  Fingerprints contents{range(1000, 1200)};
  std::array<std::byte, 1200> host{};
  std::array<std::byte, 1200> device{};
};

TEST_F(TwoSides, EachGranuleKnowsWhichSideChangedLast) {
  host[0] = device[1199] = std::byte{1};
  EXPECT_TRUE(look(C::Since::nothing));
  EXPECT_TRUE(has(511, C::kHostLast));
  EXPECT_FALSE(has(512, C::kHostChanged | C::kDeviceChanged));
  EXPECT_TRUE(has(1024, C::kDeviceLast));
}

TEST_F(TwoSides, BecomingEqualClearsTheHistory) {
  host[0] = std::byte{1};
  look(C::Since::nothing);
  device[0] = std::byte{1};
  look(C::Since::nothing);
  EXPECT_FALSE(has(0, C::kHostChanged | C::kDeviceChanged));
}

TEST_F(TwoSides, AKernelMayHaveWrittenTheSameAgain) {
  host[0] = device[0] = std::byte{1};
  look(C::Since::kernels);
  host[0] = std::byte{0};
  look(C::Since::kernels);
  EXPECT_TRUE(has(0, C::kMaybeWritten));
  EXPECT_FALSE(has(0, C::kHostLast));
}

TEST_F(TwoSides, NothingIsConcludedAcrossWhatWasForgotten) {
  contents.forget(range(1000, 1));
  host[0] = std::byte{1};
  look(C::Since::nothing);
  EXPECT_FALSE(has(0, C::kHostChanged));
}

}  // namespace
}  // namespace mapsan
