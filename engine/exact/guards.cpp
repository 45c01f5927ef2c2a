// In a program that is not rebuilt, keeps the closed pages and the watchpoints in step with the record of words.
#include "checks/access/checks.h"
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "observe/pages/judging.h"
#include "shadow/unset_data.h"

namespace mapsan {

void ExactCheck::catch_up(Dispatch& dispatch) {
  if (has_queued_accesses()) take_queued(dispatch);
  if (!pages::are_in_use()) return;
  pages::enter_stores();
  // While a kernel runs, the bytes of a declare-target variable may be in each other's places.
  if (kernels_.empty()) end_watches();
}

void ExactCheck::end_watches() {
  if (!observer()->ended_watches.pending()) return;
  const rebuilt::Busy busy;
  for (const WatchHit& hit : observer()->ended_watches.take()) watches_.end(words(), hit);
}

void ExactCheck::guard_words(Dispatch& dispatch) {
  if (!observer()) return;
  pages::follow_record();
  watches_.place(*observer()->watchpoints, dispatch.results);
  if (watches_.are_refused()) observer()->has_watchpoints = false;
  const char* what = "the reads of stale or unset data in some pages";
  if (pages::take_given_up()) {
    dispatch.results.unchecked.push_back(
        {what,
         "a library uses them, or an instruction that mapsan cannot send elsewhere, as a gather"});
  }
  if (pages::take_shortage()) {
    dispatch.results.unchecked.push_back(missed_part_of_run(
        what, "the system refuses the memory mappings that it takes to close them"));
  }
}

void ExactCheck::review_watches(const Mapping& mapping, CopyPair& pair) {
  pair.has_changed = false;
  if (!pages::are_in_use() || pair.is_exchanged) return;
  const AnyRange host = pair.range(false);
  const AnyRange copy = pair.range(true);
  const std::optional<Frame> frame = mapping.lifetime ? mapping.lifetime->frame : std::nullopt;
  watches_.review(
      words(), {host, host.begin, false, mapping.history && mapping.history->skipped_from, frame});
  if (!pair.has_unguarded_copy) return;
  const bool is_exchanged = model_->shadow.is_exchanged(mapping.host.begin);
  watches_.review(words(), {copy, is_exchanged ? host.begin : copy.begin, true});
}

void ExactCheck::review_watches(std::span<Mapping* const> mappings) {
  for (const Mapping* mapping : pages::are_in_use() ? mappings : std::span<Mapping* const>()) {
    CopyPair* pair = pair_of(*mapping);
    if (pair && !pair->is_exchanged && (pair->has_changed || watches_.has_outdated(words(), *pair)))
      review_watches(*mapping, *pair);
  }
}

// For host storage that has just been unmapped or copied to, and so may have stale or unset values.
void ExactCheck::watch_storage(Dispatch& dispatch, AnyRange range) {
  if (!pages::are_in_use() || range.empty()) return;
  if (pages::are_guarded(range) || !observer()->may_matter(range, true))
    return watches_.forget(range);
  const HostAddress first(range.begin.value());
  const CopyPair* pair = words().pairs.find(range.begin, false).pair;
  if (pair && pair->range(false).contains(range)) range = pair->range(false);
  watches_.review(words(), {range, range.begin, false, true, dispatch.facts.frame_holding(first)});
}

// What has just been stored there is known, whatever was not watched before.
void ExactCheck::watch_copied(Dispatch& dispatch, AnyRange range) {
  if (!range.empty()) watches_.forget(range);
  watch_storage(dispatch, range);
}

// The parts of a range in which a store of the old value would have been seen. `place` is where the code finds it.
std::vector<AnyRange> ExactCheck::guarded_parts(AnyRange range, AnyAddress place) const {
  if (!pages::are_in_use()) return {range};
  std::vector<AnyRange> guarded;
  for (AnyRange rest{place, range.size}; !rest.empty();) {
    const AnyRange part = pages::alike_in_guard(rest);
    rest = after(part, rest);
    const AnyRange at_home{range.begin + (part.begin - place), part.size};
    if (pages::are_guarded({part.begin, 1})) {
      guarded.push_back(at_home);
    } else {
      std::ranges::copy(watches_.watched_in(at_home), std::back_inserter(guarded));
    }
  }
  return guarded;
}

// Before the program copies a range in which it may have stored its old values again unseen.
void ExactCheck::doubt_unguarded(AnyRange range) {
  CopyPairs::Cache cache;
  WordAccesses accesses(words(), cache, 0);
  for (const AnyRange part : without(range, guarded_parts(range, range.begin)))
    accesses.doubt(part);
}

// The kernel may have stored the old values again in the stale words of a declare-target variable.
void ExactCheck::doubt_unguarded_copies(std::span<Mapping* const> mappings) {
  CopyPairs::Cache cache;
  WordAccesses accesses(words(), cache, 0);
  for (const Mapping* mapping : pages::are_in_use() ? mappings : std::span<Mapping* const>()) {
    CopyPair* pair = pair_of(*mapping);
    if (!pair || pair->is_exchanged || !pair->has_unguarded_copy) continue;
    const bool keeps_copies = pair->got_bad_values.exchange(false);
    const AnyRange copy = pair->range(true);
    const bool is_exchanged = model_->shadow.is_exchanged(mapping->host.begin);
    for (const AnyRange part :
         without(copy, guarded_parts(copy, is_exchanged ? pair->places[0] : copy.begin))) {
      words().states.for_each_run(part, [&](AnyRange run, WordState state) {
        if (!keeps_copies || !state.is_copy()) accesses.doubt(run);
      });
    }
  }
}

// A kernel has loaded unset data, of which it was not known whether it is used. It shows in what is copied back,
// since arithmetic keeps the poison's NaN.
void ExactCheck::find_unset_results(Dispatch& dispatch, const Mapping& mapping, CopyPair& pair,
                                    HostRange range, const Site* site) {
  Model& model = dispatch.model;
  if (!model.unset_load || mapping.serial >= model.unset_load->next_serial ||
      mapping.serial < model.unset_reported_below)
    return;
  const AnyRange copy = pair.other_side(any_side(range), false);
  const auto on_host = [&](HostAddress byte) {
    return range.begin + (byte.value() - copy.begin.value());
  };
  ByteMarks poisoned({HostAddress(copy.begin.value()), copy.size});
  const std::optional<HostAddress> result =
      find_unset(dispatch.bytes, poisoned.storage(), poisoned).computed;
  words().states.for_each_run(copy, [&](AnyRange run, WordState state) {
    if (state.is_unset()) poisoned.clear({HostAddress(run.begin.value()), run.size});
  });
  if (result) {
    check_unset_result(dispatch.context, mapping, site, on_host(*result), dispatch.results);
    model.unset_reported_below = model.shadow.next_serial();
    return;
  }
  // Unchanged poison may only have been copied, so it is judged when it is used.
  for (auto byte = poisoned.first_in(poisoned.storage()); byte;) {
    const HostRange word = poisoned.word_of(*byte);
    words().states.set(any_side(word), on_device(Value::unset));
    byte = poisoned.first_in(HostRange::between(word.end(), poisoned.storage().end()));
  }
}

}  // namespace mapsan
