#include "checks/access/judge.h"

#include <gtest/gtest.h>

namespace mapsan {
namespace {

using enum Access::Operation;
using Place = WordFacts::Place;

// An access to 8 bytes, by the side whose state it is.
Access access_to(WordState state, Access::Operation operation = compute) {
  return {.operation = operation,
          .by_kernel = state.on_device(),
          .size = 8,
          .bytes = {AnyAddress(4096), 8},
          .state = state};
}

WordFacts copied(Copied how, WordState source) {
  return {.first_copy = std::make_shared<FirstCopy>(
              FirstCopy{.how = how, .access = access_to(source, copy)})};
}

Verdict error(Rule rule) { return {rule, Severity::error}; }
Verdict warning(Rule rule) { return {rule, Severity::warning}; }

TEST(Judge, LetsEachSideUseItsCurrentValues) {
  for (const Value value : {Value::current, Value::equal, Value::unsure}) {
    EXPECT_FALSE(judge(access_to(on_host(value)), {}));
    EXPECT_FALSE(judge(access_to(on_device(value)), {}));
  }
}

TEST(Judge, MindsNeitherAStoreToABadWordNorACopyOfIt) {
  for (const Value value : {Value::stale, Value::unset, Value::copy_of_stale}) {
    EXPECT_FALSE(judge(access_to(on_device(value), store), {}));
    EXPECT_FALSE(judge(access_to(on_device(value), copy), {}));
  }
}

TEST(Judge, CallsAStaleReadAnErrorOnlyIfTheProgramAskedForTheCopy) {
  const Access by_kernel = access_to(on_device(Value::stale));
  EXPECT_EQ(judge(by_kernel, {}), warning(Rule::stale_device_read));
  EXPECT_EQ(judge(by_kernel, {.skipped_to = Skip{}}), error(Rule::stale_device_read));
  EXPECT_EQ(judge(by_kernel, {.skipped_to = Skip{.both_ways = true}}),
            warning(Rule::stale_device_read));
  const Access by_host = access_to(on_host(Value::dropped));
  EXPECT_EQ(judge(by_host, {}), warning(Rule::stale_host_read));
  EXPECT_EQ(judge(by_host, {.missing = MissingCopy{.skip = Skip{}}}), error(Rule::stale_host_read));
}

TEST(Judge, TellsUnsetNumbersFromPadding) {
  Access access = access_to(on_device(Value::unset));
  EXPECT_EQ(judge(access, {}), error(Rule::uninitialized_read));
  access.operation = read;
  EXPECT_EQ(judge(access, {}), warning(Rule::uninitialized_read));
  access.bytes.size = 3;
  EXPECT_FALSE(judge(access, {}));
}

TEST(Judge, BlamesTheFirstCopyForTheUseOfALaterOne) {
  const Access use = access_to(on_host(Value::copy_of_stale));
  EXPECT_EQ(judge(use, copied(Copied::to_host, on_device(Value::stale))),
            warning(Rule::stale_device_read));
  EXPECT_EQ(judge(use, copied(Copied::over_device_write, on_host(Value::stale))),
            warning(Rule::lost_device_write));
  EXPECT_EQ(judge(use, copied(Copied::over_host_write, on_device(Value::stale))),
            warning(Rule::overwritten_host_write));
}

TEST(Judge, KeepsEachSideInItsOwnMemory) {
  Access access = access_to(on_host(Value::current), store);
  access.by_kernel = true;
  EXPECT_EQ(judge(access, {}), error(Rule::unmapped_pointer));
  EXPECT_FALSE(judge(access, {.place = Place::own}));
  EXPECT_EQ(judge(access, {.place = Place::outside}), error(Rule::device_out_of_bounds));
  EXPECT_EQ(judge(access, {.place = Place::freed}), error(Rule::use_after_free));
  access = access_to(on_device(Value::current));
  access.by_kernel = false;
  EXPECT_EQ(judge(access, {}), error(Rule::address_mixup));
  access.routine = "MPI_Send";
  EXPECT_FALSE(judge(access, {}));
}

TEST(Judge, AsksForAWaitOnlyIfAConstructIsStillOpen) {
  const Site construct;
  const Access access = access_to(on_host(Value::not_awaited));
  EXPECT_EQ(judge(access, {.not_awaited = &construct}), error(Rule::missing_wait));
  EXPECT_FALSE(judge(access, {}));
}

}  // namespace
}  // namespace mapsan
