// Finds the stores that no rebuilt code and no closed page has shown, by comparing the pages that may have had one.
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "observe/pages/closed_pages.h"

namespace mapsan {

void ExactCheck::compare(Dispatch& dispatch, CopyPair& pair, AnyRange range, bool on_device,
                         std::optional<Cause> cause) {
  WordStates& states = words().states;
  const AnyRange whole = pair.range(on_device);
  WordTransfers finder = transfers(pair);
  const auto compare_pages = [&](AnyRange run) {
    pages::for_each_page(run, [&](AnyRange part) {
      const bool is_whole_page = part.size == kPageSize;
      if (is_whole_page) states.expect_unseen_stores(part, false);
      // All stores to a closed page are seen, and opening it makes it worth comparing again.
      if ((finder.find_unseen_stores(part, on_device, cause) &&
           !(pages::are_in_use() && pages::any_is_closed(part))) &&
          is_whole_page)
        states.expect_unseen_stores(part);
    });
  };
  const auto for_each_worth_comparing = [&](AnyRange rest, const auto& visit) {
    for (AnyRange run; !(run = states.first_worth_comparing(rest)).empty(); rest = after(run, rest))
      visit(run);
  };
  AnyRange span;
  std::size_t size = 0;
  for_each_worth_comparing(range, [&](AnyRange run) {
    span = span.empty() ? run : span.hull(run);
    size += run.size;
  });
  if (size < WrittenPages::kWorthAsking ||
      dispatch.state.process.stacks.stack_holding(HostAddress(whole.begin.value())))
    return for_each_worth_comparing(span, compare_pages);
  WrittenPages& written = written_pages_[&pair][on_device ? 1 : 0];
  written.for_each(span, [&](AnyRange part, bool is_time_to_watch) {
    for_each_worth_comparing(part, [&](AnyRange run) {
      if (is_time_to_watch) written.watch(whole, run);
      compare_pages(run);
    });
  });
}

// `kernel` has just run; it is null for the host's stores.
void ExactCheck::find_unseen_stores(Dispatch& dispatch, const ConstructRun& run,
                                    std::span<Mapping* const> mappings, const Site* kernel) {
  const Cause cause = kernel ? words().number_of(Store{.construct = kernel}) : 0;
  for (const Mapping* mapping : mappings) {
    CopyPair* pair = pair_of(*mapping);
    // Another construct may be copying.
    const bool is_shared = run.plan.shares(*mapping);
    if (pair && kernel) pair->missed_comparison = is_shared || pair->is_exchanged;
    if (!pair || pair->is_copied_back || pair->is_exchanged ||
        (is_shared && (run.is_rebuilt || words().keeps_equal_values)))
      continue;
    // With the device's address, the program may have had a library store on either side.
    const bool is_unsure =
        !words().keeps_equal_values &&
        (is_shared ||
         (!kernel && (mapping->address_given || mapping->origin == Origin::association)));
    const bool on_device = kernel != nullptr;
    compare(dispatch, *pair, pair->range(on_device), on_device,
            is_unsure ? std::nullopt : std::optional(cause));
  }
}

// In a program that is not rebuilt, before the range is copied, unmapped or left as it is.
void ExactCheck::compare_both_sides(Dispatch& dispatch, const Mapping& mapping, HostRange range) {
  CopyPair* pair = words().keeps_equal_values ? pair_of(mapping) : nullptr;
  if (!pair || pair->is_copied_back || pair->is_exchanged) return;
  const AnyRange host = any_side(range).intersection(pair->range(false));
  compare(dispatch, *pair, host, false, 0);
  if (mapping.address_given || mapping.origin == Origin::association || pair->missed_comparison) {
    compare(dispatch, *pair, pair->other_side(host, false), true,
            words().number_of(Store{.construct = mapping.last_user}));
  }
}

}  // namespace mapsan
