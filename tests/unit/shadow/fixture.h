#pragma once

#include <deque>
#include <initializer_list>
#include <vector>

#include "shadow/shadow.h"

namespace mapsan {

constexpr HostRange range(std::uintptr_t begin, std::size_t size) {
  return {HostAddress(begin), size};
}

inline Item item(std::uintptr_t begin, std::size_t size, Item flags = {}) {
  flags.range = range(begin, size);
  if (!flags.base) flags.base = flags.range.begin;
  return flags;
}

// A shadow, and constructs that live as long as it does.
class Fixture {
 public:
  explicit Fixture(int version = 22, bool unified = false)
      : shadow({.traits = &llvm_traits(version), .unified_shared_memory = unified}) {}

  Plan& begin(ConstructKind kind, std::initializer_list<Item> items) {
    Plan& plan = plans_.emplace_back(
        constructs_.emplace_back(Construct{.kind = kind, .site = &site_, .items = items}));
    shadow.apply(plan);
    return plan;
  }

  // The steps, without their mappings, of a construct that nothing overlaps in time.
  std::vector<Step> run(ConstructKind kind, std::initializer_list<Item> items) {
    Plan& plan = begin(kind, items);
    if (kind == ConstructKind::kernel && !plan.fatal()) shadow.leave_kernel(plan);
    std::vector<Step> steps(plan.steps.begin(), plan.steps.end());
    for (Step& step : steps) step.mapping = nullptr;
    shadow.settle(plan, {});
    return steps;
  }
  std::vector<Step> enter(std::initializer_list<Item> items) {
    return run(ConstructKind::enter_data, items);
  }
  std::vector<Step> exit(std::initializer_list<Item> items) {
    return run(ConstructKind::exit_data, items);
  }

  [[nodiscard]] const Mapping* at(std::uintptr_t address) const {
    return shadow.holder(0, HostAddress(address));
  }

  Shadow shadow;

 private:
  Site site_;
  std::deque<Construct> constructs_;
  std::deque<Plan> plans_;
};

}  // namespace mapsan
