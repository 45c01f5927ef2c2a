#include <gtest/gtest.h>

#include "tests/unit/shadow/fixture.h"

namespace mapsan {
namespace {

bool leaves_no_trace(Fixture& model, std::initializer_list<Item> items) {
  Plan& plan = model.begin(ConstructKind::kernel, items);
  model.shadow.leave_kernel(plan);
  const bool result = plan.leaves_no_trace();
  model.shadow.settle(plan, {});
  return result;
}

TEST(Plan, LeavesNoTraceOnlyIfItChangesNothingThatOutlivesIt) {
  Fixture model;
  model.enter({item(1000, 64)});
  EXPECT_TRUE(leaves_no_trace(model, {item(1000, 8, {.to = true}), item(2000, 8, {.to = true})}));
  EXPECT_FALSE(leaves_no_trace(model, {item(1000, 8, {.to = true, .always = true})}));
  EXPECT_FALSE(leaves_no_trace(model, {item(3000, 8, {.mapper_root = true})}));
  EXPECT_FALSE(
      leaves_no_trace(model, {item(4000, 8, {.pointer = range(1000, 8), .pointee = true})}));
}

TEST(Plan, IsSharedWhileAnotherConstructUsesOneOfItsMappings) {
  Fixture model;
  model.enter({item(1000, 64)});
  const Plan& first = model.begin(ConstructKind::kernel, {item(1000, 8), item(1008, 8)});
  EXPECT_FALSE(first.is_shared());
  model.begin(ConstructKind::kernel, {item(1032, 8)});
  EXPECT_TRUE(first.is_shared());
}

}  // namespace
}  // namespace mapsan
