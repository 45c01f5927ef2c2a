#include "engine/trapping.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/dispatch.h"
#include "engine/stale_host.h"
#include "engine/watches.h"
#include "engine/word_record.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

using C = Contents;

// The mappings that a kernel names, and of the others the first that it could get at.
std::vector<Mapping*> reachable(Dispatch& dispatch, const Plan& plan) {
  const bool in_process = dispatch.state.devices.is_in_process(plan.construct.device);
  bool by_pointer = dispatch.model.may_reach_unnamed_mappings(plan);
  std::vector<Mapping*> mappings;
  for (Mapping* mapping : dispatch.model.shadow.table(plan.construct.device).all()) {
    if (mappings.size() == caps::kUnnamedMappingsSearched) break;
    by_pointer |= mapping->origin == Origin::global && mapping->attachments;
    if (mapping->users == 0 && (in_process || dispatch.stays_mapped(plan, *mapping)))
      mappings.push_back(mapping);
  }
  const bool saw_all = mappings.size() < caps::kUnnamedMappingsSearched;
  std::erase_if(mappings, [&](const Mapping* mapping) {
    return !by_pointer && mapping->origin != Origin::global &&
           mapping->host.size > caps::kLargestUnnamedMapping;
  });
  if ((by_pointer && (!saw_all || mappings.size() > caps::kUnnamedMappingsWatched))) {
    dispatch.results.unchecked.push_back(
        {"a kernel's accesses to some mappings that it does not name",
         "mapsan watches " + caps::number(caps::kUnnamedMappingsWatched) +
             " of those for each kernel"});
  }
  mappings.resize(std::min(mappings.size(), caps::kUnnamedMappingsWatched));
  std::ranges::copy(plan.mappings(), std::back_inserter(mappings));
  std::erase_if(mappings, [](const Mapping* mapping) {
    return !mapping->device || !mapping->certain() || mapping->removed;
  });
  return mappings;
}

void fetch_reachable(Dispatch& dispatch, const Plan& plan) {
  if (dispatch.state.devices.is_in_process(plan.construct.device)) return;
  for (const Mapping* mapping : reachable(dispatch, plan))
    dispatch.bytes.want(*mapping, mapping->storage());
  dispatch.fetch();
}

DeviceRange word_on_device(const Mapping& mapping, HostAddress byte) {
  const HostRange storage = mapping.storage();
  const HostRange word = storage.intersection(
      {storage.begin + ((byte - storage.begin) / C::kFine * C::kFine), C::kFine});
  return {mapping.on_device(word.begin), word.size};
}

// Takes a stale word, and the bytes of it that are stale even if they are read alone.
using FoundWord = std::function<void(DeviceRange word, DeviceRange certain)>;

void find_stale_words(Dispatch& dispatch, const Mapping& mapping, const FoundWord& found) {
  const Contents& contents = *mapping.contents;
  dispatch.both_sides.differences(
      mapping, mapping.storage(), Difference::stale_on_device, [&](HostRange run) {
        const bool is_certain = !contents.in(run).device_changed;
        found(word_on_device(mapping, run.begin),
              {mapping.on_device(run.begin), is_certain ? run.size : 0});
        return true;
      });
}

// What a kernel finds on the device as the host has sent it: by its own copies, or by the one that has
// filled a mapping that nothing has used since.
std::vector<HostRange> sent_by_host(const Plan& plan, const Mapping& mapping) {
  std::vector<HostRange> sent;
  if (mapping.site == plan.construct.site) {
    for (const Step& step : plan.steps_on(&mapping)) {
      if (step.copy == Copy::to_device) sent.push_back(step.range);
    }
  } else if (mapping.origin == Origin::clause && !mapping.last_user && !mapping.poisoned &&
             mapping.contents && !mapping.contents->in(mapping.storage()).device_changed) {
    sent.push_back(mapping.storage());
  }
  return sent;
}

// A copy to the device carries stale host bytes along, so they stay marked as stale there.
void find_stale_words_from_host(Dispatch& dispatch, const Plan& plan, const Mapping& mapping,
                                const FoundWord& found) {
  for (const HostRange range : sent_by_host(plan, mapping)) {
    for (const StaleHostData::Array* stale : dispatch.model.stale_host.overlapping(range)) {
      // A kernel or a region in a loop may well work on a copy of its input each time.
      const bool is_repeated =
          stale->missing.writer == plan.construct.site ||
          (mapping.site != plan.construct.site && stale->mapped.site == mapping.site);
      if (is_repeated || !first_still_stale(*stale, range, dispatch.bytes)) continue;
      for (auto byte = stale->marks->first_in(range); byte;) {
        const DeviceRange word = word_on_device(mapping, *byte);
        found(word, {});
        byte = stale->marks->first_in(HostRange::between(mapping.on_host(word.end()), range.end()));
      }
    }
  }
}

// The kernel may have stored the values that the stale words had already.
void note_writes(Mapping& mapping, const Armed& block) {
  for (const DeviceRange written : stale_device_words::maybe_written_in(*block.states, block.valid))
    mapping.contents->note_possible_write({mapping.on_host(written.begin), written.size});
}

}  // namespace

void Trapping::use(const PluginLoader::Started& traps) {
  if (traps.device) device_ = traps.device;
  if (traps.host) host_ = traps.host;
}

void Trapping::place_watches(const Model& model) {
  if (!is_on() || (!has_watches_ && model.stale_host.empty() && stale_globals_.empty() &&
                   kernel_.suspects.empty()))
    return;
  const std::vector<Watch> watches =
      choose_watches(stale_globals_, kernel_.suspects, model.stale_host);
  if (std::exchange(has_watches_, !watches.empty()) || has_watches_) host()->watch(watches);
}

void Trapping::before_copies(Dispatch& dispatch, ConstructRun& run) {
  if (!is_on()) return;
  const Plan& plan = run.plan;
  for (const Step& step : plan.latest()) {
    if (step.action == Action::create && run.within_budget) {
      const bool poison = !step.copies() && !step.on_pointer;
      run.traps.new_blocks.push_back({step.range.size + step.mapping->device_padding, poison});
      step.mapping->poisoned = poison && run.runs_here;
    }
    if (step.action == Action::remove && step.mapping->device)
      dispatch.model.unmapped.add(*step.mapping, plan.construct.site);
  }
  if (plan.construct.kind == ConstructKind::kernel &&
      dispatch.model.shadow.environment().is_virtual) {
    for (const auto& [begin, array] : dispatch.model.stale_host.all()) {
      if (array.is_exchanged) host()->suspend(array.mapped.storage);
    }
  }
  if (plan.latest_begin == 0 && device()) device()->expect_blocks(run.traps.new_blocks);
}

void Trapping::kernel_starts(Dispatch& dispatch, ConstructRun& run, const void* code,
                             std::vector<SuspectPointer> suspects) {
  if (!is_on()) return;
  const Plan& plan = run.plan;
  ContentsTracker contents = dispatch.contents();
  fetch_reachable(dispatch, plan);
  for (Mapping* mapping : reachable(dispatch, plan)) {
    const HostRange storage = mapping->storage();
    Armed& block =
        run.traps.blocks.emplace_back(Armed{{mapping->on_device(storage.begin), storage.size}});
    const bool made_here = mapping->site == plan.construct.site;
    const bool is_compared = (!made_here || mapping->contents) && !mapping->leftover() &&
                             contents.follow(*mapping, plan.shares(*mapping));
    if (is_compared) {
      contents.compare(*mapping, storage);
      if (mapping->contents->granule() != C::kFine) {
        dispatch.results.unchecked.push_back(
            {"stale reads where both sides have changed the same " + caps::bytes(C::kCoarse),
             "only mappings of up to " + caps::bytes(caps::kLargestFollowedByWord) +
                 " are followed word by word"});
      }
    }
    record_stale_words(dispatch, run, *mapping, is_compared, block);
    block.watches_reads =
        dispatch.model.ledger.awaits_read(*mapping) && !plan.steps_on(mapping).empty();
    run.traps.armed_as.push_back(mapping->host.begin);
  }
  if (code && device()) {
    host()->note_kernel(code, dispatch.state.runtime.kernel_test());
    device()->arm(code, run.traps.blocks);
  }
  run.traps.kernel_events = dispatch.model.kernel_events;
  kernel_ = {plan.construct.site, std::move(suspects)};
  stale_globals_.clear();
  trap_variables(dispatch, run);
  if (!kernel_.suspects.empty() || !stale_globals_.empty()) place_watches(dispatch.model);
}

void Trapping::record_stale_words(Dispatch& dispatch, const ConstructRun& run,
                                  const Mapping& mapping, bool is_compared, Armed& block) {
  // The record already has what was stale when another kernel started, and follows that kernel's stores.
  if (std::ranges::any_of(recorded_,
                          [&](const auto& each) { return each.first.overlaps(block.valid); })) {
    block.states = &dispatch.model.words->states;
    return;
  }
  const FoundWord mark = [&](DeviceRange word, DeviceRange certain) {
    if (!block.states) {
      block.states = &word_record::states_of(dispatch.model);
      recorded_.emplace_back(block.valid, &run);
    }
    stale_device_words::mark(*block.states, word, certain);
  };
  word_record::try_to_change(dispatch.results, [&] {
    if (!dispatch.model.stale_host.empty())
      find_stale_words_from_host(dispatch, run.plan, mapping, mark);
    if (is_compared) find_stale_words(dispatch, mapping, mark);
  });
}

// Between kernels nothing sees the host's stores, so the next kernel needs a new comparison.
void Trapping::forget_stale_words(const Model& model, const ConstructRun& run) {
  for (const auto& [copy, kernel] : recorded_) {
    if (kernel == &run) word_record::forget(model.words->states, any_side(copy));
  }
  std::erase_if(recorded_, [&](const auto& each) { return each.second == &run; });
}

// What has no guarded block gets closed pages if that is safe, and otherwise a watchpoint.
void Trapping::trap_variables(const Dispatch& dispatch, const ConstructRun& run) {
  std::vector<StaleVariable> variables;
  for (std::size_t index = 0; index < run.traps.blocks.size(); ++index) {
    const Armed& block = run.traps.blocks[index];
    if (block.armed || !block.states) continue;
    std::vector<DeviceRange> stale = stale_device_words::bytes_in(*block.states, block.valid);
    if (stale.empty()) stale = stale_device_words::words_in(*block.states, block.valid);
    if (stale.empty()) continue;
    const HostAddress begin = run.traps.armed_as[index];
    const auto in_kernel = [&](DeviceAddress byte) { return begin + (byte - block.valid.begin); };
    if (!dispatch.model.shadow.is_exchanged(begin)) {
      stale_globals_.push_back({.address = stale.front().begin.value(), .by_kernel = true});
    } else if (!run.runs_alone || !device()) {
      stale_globals_.push_back({.address = in_kernel(stale.front().begin).value(),
                                .by_kernel = true,
                                .device_address = stale.front().begin.value()});
    } else {
      variables.push_back({{begin, block.valid.size}, block.valid.begin});
      for (const DeviceRange range : stale)
        variables.back().stale.push_back({in_kernel(range.begin), range.size});
    }
  }
  if (!variables.empty()) device()->expect_variables(std::move(variables));
}

void Trapping::kernel_ends(Dispatch& dispatch, ConstructRun& run) {
  if (!is_on()) return;
  const Plan& plan = run.plan;
  Model& model = dispatch.model;
  std::vector<Armed>& blocks = run.traps.blocks;
  if (device()) device()->disarm(blocks);
  report_accesses_and_limits(dispatch, plan.construct.site);
  kernel_ = {};
  stale_globals_.clear();
  if (!blocks.empty()) fetch_reachable(dispatch, plan);
  // The two events are this kernel's start and end.
  const bool alone = model.kernel_events == run.traps.kernel_events + 2;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Armed& block = blocks[index];
    const HostAddress begin = run.traps.armed_as[index];
    if (!block.may_be_read) run.traps.unread.emplace_back(begin, block.is_overwritten);
    Mapping* mapping = model.shadow.table(plan.construct.device).starting_at(begin);
    if (!mapping || !mapping->contents ||
        !dispatch.contents().follow(*mapping, plan.shares(*mapping)))
      continue;
    // In a block without guards no write was seen, and only what has changed is known to be written.
    if (block.armed && block.states) note_writes(*mapping, block);
    if (!dispatch.contents().compare_after_kernel(*mapping, block.armed && alone)) continue;
    mapping->contents->writer = plan.construct.site;
    // If the kernel is about to unmap it, that step knows better what is left.
    if (mapping->site != plan.construct.site) stale_host::mark(dispatch, *mapping);
  }
  forget_stale_words(model, run);
  blocks.clear();
}

void Trapping::construct_ends() {
  if (device()) device()->expect_blocks({});
}

void Trapping::after_fork_in_child(const Model& model) {
  for (const auto& [copy, kernel] : std::exchange(recorded_, {}))
    word_record::forget(model.words->states, any_side(copy));
  if (host()) host()->after_fork_in_child();
  if (device()) device()->after_fork_in_child();
}

void Trapping::report(Dispatch& dispatch, const TrappedAccess& trapped, const Site* kernel) const {
  const auto [access, facts, frame] = apply_access(dispatch.model, dispatch.bytes, trapped, kernel);
  if (!facts.mapped && trapped.kind == TrappedAccess::Kind::after_unmap) {
    dispatch.results.unchecked.push_back(
        {"a kernel's access to memory that was unmapped long ago",
         "mapsan remembers the last " + caps::number(caps::kUnmappedCopies) + " unmapped copies"});
  }
  if (frame && is_of_other_variable(dispatch.facts, facts, *frame, access)) return;
  const auto suspect = std::ranges::find_if(kernel_.suspects, [&](const SuspectPointer& each) {
    return each.pointee.contains(facts.range.begin);
  });
  check_access(dispatch.context, access, facts,
               suspect == kernel_.suspects.end() ? nullptr : &suspect->finding, dispatch.results);
}

void Trapping::report_accesses_and_limits(Dispatch& dispatch, const Site* kernel) {
  const bool any = has_accesses();
  for (Traps* traps : std::initializer_list<Traps*>{device(), host()}) {
    if (!traps) continue;
    for (const TrappedAccess& access : traps->take_accesses()) {
      report(dispatch, access, kernel ? kernel : kernel_.site);
    }
    std::ranges::move(traps->take_unchecked(), std::back_inserter(dispatch.results.unchecked));
  }
  if (any) stale_host::take_in_stores(dispatch);
}

}  // namespace mapsan
