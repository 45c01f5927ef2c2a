#include "engine/dispatch.h"

#include <stdexcept>

#include "tests/unit/engine/replay.h"

namespace mapsan {
namespace {

TEST(Dispatch, TakesTheLockAgainWhenAnUnlockedCallThrows) {
  Replay program;
  EngineState state(
      {program.options, program.runtime, program.symbols, program.plugins, program.sink});
  const auto fail = [] {
    EXPECT_TRUE(holds_no_lock());
    throw std::runtime_error("the driver has failed");
  };
  Dispatch::run(state, [&](Dispatch& dispatch) {
    EXPECT_THROW(dispatch.unlocked(fail), std::runtime_error);
    EXPECT_TRUE(lock_named(LockName::model).held_from_here_on());
  });
  EXPECT_TRUE(holds_no_lock());
}

}  // namespace
}  // namespace mapsan
