// Level access on a GPU. The record of words has only the host's side there: a word that lacks the device's
// changes is like one whose device copy has been dropped.
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"

namespace mapsan {
namespace {

AnyRange word_around(AnyAddress byte, AnyRange storage) {
  return storage.intersection({byte - (byte.value() % WordStates::kWord), WordStates::kWord});
}

}  // namespace

void ExactCheck::mark_stale_on_gpu(Dispatch& dispatch, const Mapping& mapping,
                                   const ByteMarks& stale) {
  const rebuilt::Busy busy;
  const HostRange storage = mapping.storage();
  const AnyRange all = any_side(storage);
  const auto marked = [&](AnyRange part) {
    return stale.first_in({HostAddress(part.begin.value()), part.size});
  };
  forget_stale_on_gpu(storage);
  if (may_end_unseen(dispatch, storage)) return;
  pages::allow(all);
  for (std::optional<HostAddress> byte = marked(all); byte;) {
    AnyRange run = word_around(AnyAddress(byte->value()), all);
    for (AnyRange word = run; !word.empty() && marked(word); word = word_around(word.end(), all)) {
      unsigned harmless = 0;
      for (std::size_t index = 0; index < word.size; ++index)
        harmless |= unsigned{!marked({word.begin + index, 1})} << index;
      words().states.set_harmless(word, harmless);
      run = run.hull(word);
      if (word.end() == all.end()) break;
    }
    words().keep_values(run.begin, run);
    words().states.set_cause(run, on_host(Value::dropped), 0);
    words().states.set(run, on_host(Value::dropped));
    byte = marked(after(run, all));
  }
  const std::optional<Frame> frame = dispatch.facts.frame_holding(storage.begin);
  dispatch.model.dropped.add(storage,
                             {Mapped(mapping), mapping.serial, missing_copy_of(mapping), frame});
  watches_.review(words(), {all, all.begin, false, false, frame});
}

void ExactCheck::forget_stale_on_gpu(HostRange range) {
  const rebuilt::Busy busy;
  words().states.for_each_run(any_side(range), [&](AnyRange run, WordState state) {
    if (state == on_host(Value::dropped)) words().states.set(run, WordState());
  });
  watches_.forget(any_side(range));
}

void ExactCheck::follow_step_on_gpu(Dispatch& dispatch, const Plan& plan, const Step& step) {
  const Mapping& mapping = *step.mapping;
  const DroppedArrays::Array* known = dispatch.model.dropped.in(mapping.storage());
  if (!known) return;
  const bool is_own = known->serial == mapping.serial;
  // A copy to the device leaves the host without the changes that were dropped earlier.
  if (step.copy == Copy::to_host || (step.copies() && is_own)) forget_stale_on_gpu(step.range);
  if (!is_own) return;
  DroppedArrays::Array array = *known;
  if (mapping.contents) array.missing.skip = mapping.contents->skipped_from;
  if (step.action == Action::remove) array.missing.unmapped = plan.construct.site;
  dispatch.model.dropped.add(mapping.storage(), array);
  const rebuilt::Busy busy;
  const AnyRange storage = any_side(mapping.storage());
  watches_.review(words(), {storage, storage.begin, false, true, array.frame});
}

}  // namespace mapsan
