#include "shadow/trapped_outcome.h"

namespace mapsan {
namespace {

std::optional<Skip> skip_at(const std::optional<Skip>& skip, HostAddress address) {
  return skip && skip->range.contains(address) ? skip : std::nullopt;
}

void forget_marks(StaleHostData::Array& stale, HostRange range) {
  stale.marks->clear(range);
  stale.marks->cleared_by_trap = true;
}

WordFacts facts_of(const Mapped& mapped, HostAddress address) {
  return {.mapped = mapped, .range = {address, 1}};
}

WordFacts in_mapping(const Mapping& mapping, DeviceAddress address) {
  WordFacts facts = facts_of(Mapped(mapping), mapping.on_host(address));
  if (!mapping.contents) return facts;
  facts.skipped_to = skip_at(mapping.contents->skipped_to, facts.range.begin);
  for (const Receipt& each : mapping.contents->received) {
    if (each.range.contains(facts.range.begin)) facts.received = each;
  }
  facts.device_has_changes = mapping.contents->in(mapping.storage()).device_is_newer;
  return facts;
}

// The bytes are a copy, which a transfer has made of others in the same array.
void note_transfer(TrappedOutcome& outcome, Copied how, const Site* transfer, WordState source) {
  outcome.facts.first_copy =
      std::make_shared<FirstCopy>(FirstCopy{how, transfer, {.state = source}, outcome.facts});
  outcome.access.state = WordState(source.is_unset() ? Value::copy_of_unset : Value::copy_of_stale,
                                   !source.on_device());
}

void in_guarded_block(Model& model, MemoryReader& reader, const TrappedAccess& access,
                      TrappedOutcome& outcome) {
  using Trapped = TrappedAccess::Kind;
  const Site* kernel = outcome.access.kernel;
  WordFacts& facts = outcome.facts;
  const DeviceAddress address(access.address);
  const bool late = access.kind == Trapped::after_unmap;
  const Mapping* mapping = late ? nullptr : model.copy_holding(access.block);
  if (mapping) {
    facts = in_mapping(*mapping, address);
  } else if (const UnmappedCopies::Copy* gone = model.unmapped.at(access.block)) {
    facts = facts_of(gone->mapped, gone->mapped.storage.begin + (address - access.block));
    facts.unmapped = late ? gone->unmapped : nullptr;
  } else {
    return;
  }
  if (late || access.kind == Trapped::outside) {
    facts.place = late ? WordFacts::Place::unmapped : WordFacts::Place::outside;
    return;
  }
  outcome.access.state = on_device(access.kind == Trapped::stale ? Value::stale : Value::unset);
  if (!mapping) return;
  if (access.kind == Trapped::computes_with_poison)
    model.unset_reported_below = model.shadow.next_serial();
  if (access.kind == Trapped::may_compute_with_poison || access.kind == Trapped::loads_poison)
    model.unset_load = {access, Mapped(*mapping), facts.range.begin, kernel,
                        model.shadow.next_serial()};
  if (access.kind != Trapped::stale) return facts.skipped_to.reset();
  // The skipped copy is reported with the read, and needs no later check.
  if (facts.skipped_to) mapping->contents->skipped_to.reset();
  const HostRange word{facts.range.begin, Contents::kFine};
  for (StaleHostData::Array* stale : model.stale_host.overlapping(word)) {
    if (stale->missing.writer == kernel || !first_still_stale(*stale, word, reader)) continue;
    forget_marks(*stale, stale->mapped.storage);
    facts = facts_of(stale->mapped, word.begin);
    facts.missing = stale->missing;
    return note_transfer(outcome, Copied::to_device, mapping->site, on_host(Value::dropped));
  }
}

// What a kernel stores through a host pointer must not pass for the host's own change.
void doubt_contents(Model& model, HostAddress used) {
  for (const int device : model.shadow.devices()) {
    for (Mapping* mapping : model.shadow.table(device).overlapping({used, 1}))
      mapping->doubt.add(Doubt::Reason::faulty_construct);
  }
}

// Declare-target variables have no guarded blocks, so their stale bytes are watched.
void watched_by_kernel(Model& model, const TrappedAccess& access, TrappedOutcome& outcome) {
  const Mapping* mapping = model.copy_holding(DeviceAddress(access.address));
  if (!mapping) doubt_contents(model, HostAddress(access.address));
  if (!mapping || !mapping->contents) {
    outcome.facts.range = {HostAddress(access.address), 1};
    outcome.access.state = on_host(Value::current);
    return;
  }
  if (access.writes) mapping->contents->note_possible_write(mapping->storage());
  outcome.facts = in_mapping(*mapping, DeviceAddress(access.address));
  outcome.access.state = on_device(Value::stale);
  if (outcome.facts.skipped_to && !access.writes) mapping->contents->skipped_to.reset();
}

// A store that no trap has seen shows in the value, unless it has stored the same one.
bool has_old_value(const StaleHostData::Array& stale, const Contents* contents,
                   const TrappedAccess& access) {
  const HostRange word = stale.marks->word_of(HostAddress(access.address));
  return !contents || contents->granule() != Contents::kFine ||
         contents->host_had(word.begin, std::as_bytes(std::span(&access.word, 1)).first(word.size));
}

void watched_by_host(Model& model, const TrappedAccess& access, TrappedOutcome& outcome) {
  const HostAddress address(access.address);
  const std::vector<StaleHostData::Array*> found = model.stale_host.overlapping({address, 1});
  if (found.empty()) return;
  StaleHostData::Array& stale = *found.front();
  if (stale.unread) return;
  if (access.writes) {
    // Only a watchpoint tells of a store. The host is likely to store to the bytes around it too.
    for (const HostRange part : without(stale.mapped.storage, {stale.own_pages}))
      forget_marks(stale, part);
    return;
  }
  // One read makes one finding.
  forget_marks(stale, stale.mapped.storage);
  outcome.facts = facts_of(stale.mapped, address);
  if (access.state.value() == Value::not_awaited) {
    Operation* operation = model.operations.find(stale.not_awaited);
    if (!operation || !operation->order_is_known) return;
    operation->is_reported = true;
    outcome.facts.not_awaited = operation->site;
    outcome.access.state = access.state;
    return;
  }
  if (access.state.is_unset()) {
    // The traps let a mere copy of the poison pass. Any other value comes from a store that they have missed.
    if (access.word != kPoison) return;
    outcome.access.operation = Access::Operation::compute;
    return note_transfer(outcome, Copied::to_host, stale.copied_unset, on_device(Value::unset));
  }
  const Mapping* mapping =
      stale.contents ? nullptr : model.shadow.holder(stale.mapped.device, address);
  Contents* contents = mapping ? mapping->contents.get() : stale.contents.get();
  if (!has_old_value(stale, contents, access)) return;
  if (mapping && contents) contents->skipped_from.reset();
  MissingCopy& missing = outcome.facts.missing.emplace(stale.missing);
  missing.skip = skip_at(missing.skip, address);
  outcome.access.state = access.state;
  if (missing.unmapped) outcome.frame = stale.frame;
}

}  // namespace

Access access_of(const TrappedAccess& trapped, const Site* kernel) {
  using Trapped = TrappedAccess::Kind;
  using enum Access::Operation;
  Access access{.operation = trapped.writes ? store : read,
                .by_kernel = trapped.by_kernel,
                .size = 1,
                .bytes = {AnyAddress(trapped.address), 1},
                .state = WordState(Value::current, trapped.by_kernel),
                .kernel = trapped.by_kernel ? kernel : nullptr,
                .calls = {trapped.pc}};
  if (trapped.kind == Trapped::computes_with_poison) access.operation = compute;
  if (trapped.kind == Trapped::loads_poison) access.operation = read;
  // It is judged if the value shows in a result.
  if (trapped.kind == Trapped::may_compute_with_poison) access.operation = copy;
  if (trapped.callers.front() != 0) {
    std::ranges::copy(trapped.callers, &access.calls[1]);
  } else if (trapped.caller != 0) {
    // In a library routine, the top of the stack is most likely the return address. A kernel that ends in
    // that call has left no return address of its own.
    access.calls = {trapped.pc, trapped.caller, kernel ? kernel->pc : 0};
  }
  return access;
}

TrappedOutcome apply_access(Model& model, MemoryReader& reader, const TrappedAccess& trapped,
                            const Site* kernel) {
  TrappedOutcome outcome{access_of(trapped, kernel)};
  if (trapped.kind != TrappedAccess::Kind::watched) {
    in_guarded_block(model, reader, trapped, outcome);
  } else if (trapped.by_kernel) {
    watched_by_kernel(model, trapped, outcome);
  } else {
    watched_by_host(model, trapped, outcome);
  }
  return outcome;
}

}  // namespace mapsan
