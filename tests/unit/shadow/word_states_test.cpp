#include <gtest/gtest.h>

#include <array>
#include <random>

#include "observe/rebuilt/address_space.h"
#include "shadow/word_states.h"

namespace mapsan {
namespace {

constexpr std::size_t kSize = 64;

TEST(WordState, KeepsItsValueAndItsSide) {
  for (int number = 0; number <= static_cast<int>(Value::mixed); ++number) {
    for (const bool side : {false, true}) {
      const WordState state = WordState::from(WordState(static_cast<Value>(number), side).bits() |
                                              WordState::kLoadIsNoted | WordState::kStoreIsNoted);
      EXPECT_EQ(state.value(), static_cast<Value>(number));
      EXPECT_EQ(state.on_device(), side);
    }
  }
}

TEST(WordStates, GiveEachByteTheStateThatItGotLast) {
  WordStates states(rebuilt::reserve, nullptr);
  // A chunk of the record ends in the middle.
  const AnyAddress begin((std::uintptr_t{3} << 24) - (kSize / 2));
  std::array<WordState, kSize> expected{};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int step = 0; step < 2000; ++step) {
    const std::size_t first = random() % kSize;
    const std::size_t count = 1 + (random() % (kSize - first));
    const WordState state(static_cast<Value>(random() % static_cast<unsigned>(Value::mixed)),
                          random() % 2 == 0);
    states.set({begin + first, count}, state);
    std::fill_n(expected.begin() + first, count, state);
    std::array<WordState, kSize> found{};
    states.for_each_run({begin, kSize}, [&](AnyRange run, WordState of_run) {
      std::fill_n(found.begin() + (run.begin - begin), run.size, of_run);
    });
    ASSERT_EQ(found, expected) << "step " << step;
  }
}

}  // namespace
}  // namespace mapsan
