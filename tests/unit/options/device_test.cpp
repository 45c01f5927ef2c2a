#include <gtest/gtest.h>

#include "options/options.h"

namespace mapsan {
namespace {

bool is_virtual_with(std::string_view text) {
  Options options;
  parse_options(options, text);
  return options.wants_virtual_device();
}

TEST(DeviceOption, FollowsTheLevelUnlessItIsGiven) {
  EXPECT_TRUE(is_virtual_with(""));
  EXPECT_FALSE(is_virtual_with("level=data"));
  EXPECT_TRUE(is_virtual_with("strict"));
  EXPECT_TRUE(is_virtual_with("device=Auto level=access"));
  EXPECT_TRUE(is_virtual_with("device=virtual level=map"));
  EXPECT_FALSE(is_virtual_with("device=none strict"));
}

TEST(DeviceOption, RefusesWhatItCannotSupply) {
  for (const char* text : {"device=gpu", "virtual_devices=0", "virtual_devices=17"})
    EXPECT_THROW(is_virtual_with(text), UsageError) << text;
}

}  // namespace
}  // namespace mapsan
