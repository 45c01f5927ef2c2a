#include "shadow/budget.h"

#include <gtest/gtest.h>

#include <vector>

namespace mapsan {
namespace {

constexpr std::uint64_t kQuarter = 16 << 20;

TEST(Budget, AdmitsTheSameVisitsWhenOthersArePassedOver) {
  const Site site;
  for (const std::uint64_t most_passed : {0, 3, 1000}) {
    Budget budget;
    std::vector<std::uint64_t> admitted;
    for (std::uint64_t visit = 1; visit <= 200; ++visit) {
      if (budget.admits(&site, kQuarter)) admitted.push_back(visit);
      const std::uint64_t passed = std::min(budget.until_due(&site), most_passed);
      budget.pass_over(&site, passed);
      visit += passed;
    }
    EXPECT_EQ(admitted, (std::vector<std::uint64_t>{1, 2, 3, 4, 8, 16, 32, 64, 128}));
  }
}

TEST(Budget, MakesUpForADueVisitThatWasPassedOver) {
  const Site site;
  Budget budget;
  budget.admits(&site, kQuarter);
  budget.pass_over(&site, 100);
  EXPECT_EQ(budget.until_due(&site), 0);
  EXPECT_TRUE(budget.admits(&site, kQuarter));
  EXPECT_FALSE(budget.admits(&site, kQuarter));
}

}  // namespace
}  // namespace mapsan
