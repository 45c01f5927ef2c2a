#include "shadow/kernel_order.h"

#include <gtest/gtest.h>

#include <random>

#include "shadow/caps.h"

namespace mapsan {
namespace {

using Among = KernelThread::Among;

// Runs random nests of OpenACC loops in one region, and holds each answer against the way to the two accesses.
class RandomNests {
 public:
  explicit RandomNests(unsigned seed) : random_(seed) {
    thread_.start_kernel(1, {.may_have_several = true}, AnyAddress(1));
    for (int loop = 0; loop < 3; ++loop) run_loop();
  }

  int parallel_pairs = 0;

 private:
  struct Step {
    int loop;
    unsigned iteration;
    bool operator==(const Step&) const = default;
  };
  using Way = std::vector<Step>;

  // Gang loops have no barrier between them, and inner loops do.
  static bool may_run_together(const Way& one, const Way& other) {
    const auto [first, second] = std::ranges::mismatch(one, other);
    if (first == one.end() || second == other.end()) return false;
    return first->loop == second->loop ||
           (first == one.begin() && first->iteration != second->iteration);
  }

  void access() {
    const OrderSummary summary = thread_.summary();
    for (int each = 0; each < 8 && !made_.empty(); ++each) {
      const std::size_t back =
          random_() % (each % 2 == 0 ? made_.size() : std::min<std::size_t>(made_.size(), 20));
      const auto& [stamp, way] = made_[made_.size() - 1 - back];
      const bool is_parallel = may_run_together(way, way_);
      parallel_pairs += is_parallel ? 1 : 0;
      ASSERT_EQ(thread_.relation_to(stamp, {AnyAddress(2), AnyAddress(1)}).is_parallel(),
                is_parallel);
      const bool seems_ordered = stamp < summary.floor || stamp == summary.now ||
                                 stamp - summary.ordered_first < summary.ordered_count;
      ASSERT_FALSE(seems_ordered && is_parallel);
      ASSERT_FALSE(stamp >= summary.siblings_first && stamp < summary.now && !is_parallel);
    }
    made_.emplace_back(summary.now, way_);
  }

  void run_loop() {
    const int number = ++loops_;
    const bool is_outermost = way_.empty();
    thread_.begin_loop({.pc = static_cast<std::uintptr_t>(number)},
                       is_outermost ? Among::teams : Among::lanes,
                       {.among = Among::lanes, .may_have_several = true}, AnyAddress(1), false);
    const unsigned count = random_() % (is_outermost ? 100 : 5);
    for (unsigned iteration = 0; iteration < count; ++iteration) {
      // As rebuilt code does without a call.
      const OrderSummary before = thread_.summary();
      before.now < before.last ? thread_.skip_to(before.now + 1) : thread_.begin_iteration({});
      way_.push_back({number, iteration});
      access();
      while (way_.size() < 3 && random_() % 4 == 0) {
        run_loop();
        access();
      }
      way_.pop_back();
    }
    thread_.end_loop();
  }

  std::mt19937 random_;
  std::vector<ThreadId> owners_ = std::vector<ThreadId>(1 << 16);
  Stamps stamps_{owners_.data()};
  KernelThread thread_{stamps_};
  int loops_ = 0;
  Way way_;
  std::vector<std::pair<Stamp, Way>> made_;
};

TEST(KernelOrder, AgreesWithTheWaysThroughRandomNestsOfLoops) {
  int parallel_pairs = 0;
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    parallel_pairs += RandomNests(seed).parallel_pairs;
  }
  EXPECT_GT(parallel_pairs, 10000);
}

TEST(KernelOrder, StampsStartAgainOnlyOnceHalfAreUsed) {
  std::vector<ThreadId> owners(1 << 20);
  Stamps stamps(owners.data());
  constexpr Stamp kMany = 1 << 25;
  Stamp last = 0;
  while (!stamps.forget_owners()) last = stamps.take(kMany, 7);
  EXPECT_GT(last + kMany, caps::kIterationsOfKernel);
  EXPECT_FALSE(stamps.are_used_up());
  EXPECT_EQ(stamps.take(Stamps::kBlock, 9), Stamps::kBlock);
  EXPECT_EQ(stamps.owner(Stamps::kBlock), 9U);
}

}  // namespace
}  // namespace mapsan
