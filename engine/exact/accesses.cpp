// Gathers what is known of the memory that a reported access has touched, and has the checks judge it.
#include <unwind.h>

#include <algorithm>

#include "checks/access/checks.h"
#include "engine/dispatch.h"
#include "engine/exact/exact_check.h"
#include "observe/rebuilt/thread.h"
#include "process/heap.h"

namespace mapsan {
namespace {

using Place = WordFacts::Place;

HostRange bytes_of(const Access& access) {
  return {HostAddress(access.bytes.begin.value()), access.bytes.size};
}

void place_in(const Mapping& mapping, const Access& access, WordFacts& facts) {
  facts.mapped = Mapped(mapping);
  facts.range.begin = mapping.on_host(DeviceAddress(access.bytes.begin.value()));
  facts.memory = {.kind = Memory::Kind::device_copy,
                  .range = {HostAddress(mapping.device.value()), mapping.host.size},
                  .device = mapping.device_number,
                  .made = mapping.history ? mapping.history->address_given_at : nullptr};
}

void place_in(const Context& context, const Allocation& block, WordFacts& facts) {
  const HostRange range{HostAddress(block.range.begin.value()), block.range.size};
  facts.mapped = Mapped(block.name, block.made, range, block.device);
  facts.memory = context.memory_of(block.device, range.begin.value());
}

void add_single_element(const Mapping& mapping, Copy direction, WordFacts& facts) {
  if (!mapping.history) return;
  const std::optional<Skip>& single =
      mapping.history->single_element.at(direction == Copy::to_host ? 1 : 0);
  if (single && facts.range.begin < single->range.begin) facts.single_element = single;
}

// Where a kernel maps only a[n], its a[0] lies far before that device copy, and may be near another one.
const Mapping* single_element_after(const Plan& kernel, DeviceAddress address) {
  for (const Mapping* each : kernel.mappings()) {
    if (!each->device || each->host.size > kLongestScalar || with_colon(each->name).empty())
      continue;
    // GCC does not pass where the array begins.
    const std::optional<heap::Block> block = heap::block_holding(each->host.begin - 1);
    const HostAddress start =
        each->base == each->host.begin && block ? block->range.begin : each->base;
    if (start < each->host.begin && each->device - address <= each->host.begin - start) return each;
  }
  return nullptr;
}

// Of those that the test selects, the one whose device copy is nearest to the address.
template <typename Mappings, typename Test>
const Mapping* nearest(const Mappings& mappings, DeviceAddress address, const Test& test) {
  const auto distance = [&](const Mapping* each) {
    return address < each->device ? each->device - address
                                  : address - std::min(address, each->device + each->host.size);
  };
  const Mapping* found = nullptr;
  for (const Mapping* each : mappings) {
    if (test(*each) && (!found || distance(each) < distance(found))) found = each;
  }
  return found;
}

// A struct's members that are mapped together share one block.
const Mapping* mapping_in_block(const Model& model, DeviceRange block, DeviceAddress address) {
  for (const int device : model.shadow.devices()) {
    if (const Mapping* found =
            nearest(model.shadow.table(device).all(), address, [&](const Mapping& each) {
              return each.origin != Origin::association && block.contains(each.device);
            }))
      return found;
  }
  return nullptr;
}

// On a machine without a GPU, a function of the program's often stands in for a library that takes device
// addresses. It is called from within the region that has given the address.
bool stands_in_for_library(const Mapping& mapping, const Access& access) {
  const auto function_at = [](std::uintptr_t pc) {
    return _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc));
  };
  return mapping.history && mapping.history->regions_with_address > 0 &&
         function_at(access.calls.front()) != function_at(mapping.history->address_given_at->pc);
}

}  // namespace

const ExactCheck::RunningKernel* ExactCheck::kernel_of(Dispatch& dispatch,
                                                       const Access& access) const {
  if (!access.by_kernel) return nullptr;
  const ConstructRun* run = dispatch.state.kernels.of_thread(
      {access.calls.begin(), std::ranges::find(access.calls, 0)}, access.bytes.begin.value());
  const auto found = std::ranges::find(kernels_, run, &RunningKernel::run);
  return found == kernels_.end() ? nullptr : &*found;
}

// A kernel that has no pointer to the rest of a pool can have come there only from one of its slices.
const Mapping* ExactCheck::slice_left(const Context& context, const Plan& kernel,
                                      const Allocation& pool, DeviceAddress address) {
  const Mapping* slice = nearest(kernel.mappings(), address, [&](const Mapping& each) {
    return each.origin == Origin::association && pool.range.contains(each.device);
  });
  return slice && !has_pointer_into(context, kernel, pool) ? slice : nullptr;
}

void ExactCheck::add_local_name(Dispatch& dispatch, std::span<const std::uintptr_t> calls,
                                bool is_store, WordFacts& facts) {
  if (calls.front() == 0 || !facts.mapped || !is_variable(facts.mapped->name)) return;
  const auto [known, is_new] = local_names_.try_emplace({calls.front(), facts.mapped->name});
  if (is_new) known->second = dispatch.facts.local_name(*facts.mapped, calls, is_store);
  facts.local_name = known->second;
}

void ExactCheck::add_component(Dispatch& dispatch, const Access& access, WordFacts& facts) {
  const Name* name = facts.mapped ? facts.mapped->name : nullptr;
  if (!facts.mapped || !name || !name->fortran || (name->layout && name->layout->holds_numbers) ||
      !access.kernel)
    return;
  facts.component =
      dispatch.facts.component_at(*facts.mapped, facts.range.begin, access.calls.front());
  std::uintptr_t data = 0;
  facts.array_is_present = facts.component && facts.component->is_pointer &&
                           dispatch.bytes.read_host(facts.component->storage.begin,
                                                    std::as_writable_bytes(std::span(&data, 1))) &&
                           dispatch.model.shadow.holder(facts.mapped->device, HostAddress(data));
}

void ExactCheck::add_host_facts(Dispatch& dispatch, const Access& access, WordFacts& facts) {
  Model& model = dispatch.model;
  const HostRange byte{facts.range.begin, 1};
  const Mapping* mapping = nullptr;
  for (const int device : model.shadow.devices()) {
    const Mapping* each = model.shadow.holder(device, byte.begin);
    const bool is_newer =
        each && each->device &&
        !words().states.at(AnyAddress(each->on_device(byte.begin).value())).store_matters();
    if (each && (!mapping || is_newer)) mapping = each;
  }
  if (mapping) facts.mapped = Mapped(*mapping);
  std::optional<Frame> frame =
      mapping && mapping->lifetime ? mapping->lifetime->frame : std::nullopt;
  if (access.state.value() == Value::not_awaited) {
    for (Operation& each : model.operations.begun()) {
      const auto use = std::ranges::find_if(each.uses, [&](const StorageUse& one) {
        return one.copies_to_host() && one.range.overlaps(byte);
      });
      if (use == each.uses.end() || !each.ran_at_once || each.was_awaited || !each.order_is_known)
        continue;
      facts.mapped = Mapped(use->item, each.site, each.device);
      facts.not_awaited = each.site;
      each.is_reported = true;
    }
  } else if (access.state.is_stale() && mapping) {
    const CopyPair* pair = pair_of(*mapping);
    const bool explains = mapping->history && pair && !pair->has_stored[1];
    facts.missing = {.writer = mapping->last_user,
                     .skip = explains ? mapping->history->skipped_from : std::nullopt};
    add_local_name(dispatch, access.calls, false, facts);
    add_single_element(*mapping, Copy::to_host, facts);
  } else if (const auto* dropped =
                 access.state.value() == Value::dropped ? model.dropped.in(byte) : nullptr) {
    facts.mapped = dropped->mapped;
    facts.missing = dropped->missing;
    frame = dropped->frame;
  }
  if (facts.missing) {
    MissingCopy& missing = *facts.missing;
    missing.writer_was_seen |= facts.store.construct != nullptr;
    if (facts.store.construct) missing.writer = facts.store.construct;
    missing.store = facts.store.pc;
    if (missing.skip && !missing.skip->range.overlaps(byte)) missing.skip.reset();
  }
  // The variable is gone, and code that is not checked may have put another one with the same value there.
  const bool is_gone =
      frame && (dispatch.facts.has_returned(*frame, true) ||
                (!mapping && is_of_other_variable(dispatch.facts, facts, *frame, access)));
  if (is_gone || (!facts.mapped && !access.state.is_copy())) {
    facts.place = Place::own;
    words().states.set(access.bytes, WordState());
  }
}

void ExactCheck::add_device_facts(Dispatch& dispatch, const Access& access, const Mapping* mapping,
                                  WordFacts& facts) {
  const Model& model = dispatch.model;
  const DeviceAddress address(access.bytes.begin.value());
  if (!mapping) mapping = model.copy_holding(address);
  if (const CopyPair* pair =
          mapping ? nullptr : words().pairs.find(access.bytes.begin, true).pair) {
    // Otherwise another host thread has used a variable whose copy is in its place, as the summary says.
    if (!pair->is_exchanged)
      mapping = model.shadow.holder(pair->device, HostAddress(pair->places[0].value()));
  }
  if (mapping) {
    place_in(*mapping, access, facts);
    const CopyPair* pair = pair_of(*mapping);
    if (!pair) return;
    const std::optional<Skip> skip = mapping->history ? mapping->history->skipped_to : std::nullopt;
    if (skip && !pair->has_stored[0] && skip->range.contains(facts.range.begin))
      facts.skipped_to = skip;
    if (access.state.value() == Value::unset && pair->sees_host_stores) {
      const AnyAddress on_host(facts.range.begin.value());
      const WordState host = words().states.at(on_host);
      const Cause copied = words().states.cause(on_host, host);
      facts.host_has_stored = host.value() == Value::current;
      facts.host_has_stored_others = false;
      words().states.for_each_run(pair->range(false), [&](AnyRange /*run*/, WordState state) {
        if (state.value() == Value::current) facts.host_has_stored_others = true;
      });
      if (facts.host_has_stored)
        facts.store =
            words().store_numbered(words().states.cause(access.bytes.begin, access.state));
      if (host.value() == Value::copy_of_unset && copied < copies_.size() && copies_[copied].first)
        facts.fetched_unset = copies_[copied].first->transfer;
    }
    add_component(dispatch, access, facts);
    add_single_element(*mapping, Copy::to_device, facts);
    if (!facts.store.routine) add_local_name(dispatch, {&facts.store.pc, 1}, true, facts);
    if (facts.store.routine)
      facts.received = Receipt{facts.range, facts.store.routine, {facts.store.pc}};
    words().states.for_each_run(pair->range(false), [&](AnyRange /*run*/, WordState state) {
      facts.device_has_changes |= state.is_stale();
    });
  } else if (const Allocation* block = model.allocations.holding(address); block && !block->freed) {
    place_in(dispatch.context, *block, facts);
    const RunningKernel* kernel =
        block->associated && access.kernel ? kernel_of(dispatch, access) : nullptr;
    const Mapping* slice =
        kernel && (access.state.value() == Value::unset || access.state == kLeftInBlock)
            ? slice_left(dispatch.context, kernel->run->plan, *block, address)
            : nullptr;
    if (!slice) return;
    place_in(*slice, access, facts);
    facts.place = Place::outside;
  } else if (const auto slot = observer()->device_memory.slot_at(access.bytes.begin)) {
    const Mapping* member = mapping_in_block(model, slot->block, address);
    if (member) place_in(*member, access, facts);
    facts.place = member && access.state.value() == Value::unset ? Place::outside : Place::own;
  } else if (!access.by_kernel) {
    facts.place = Place::own;
  }
}

// The stack of a thread that has launched a kernel is the host's above that launch. A thread that only works
// for a kernel has nothing else on its stack.
bool ExactCheck::is_hosts_stack(Dispatch& dispatch, HostAddress address, HostRange stack) const {
  // Thread-local storage lies above the frames.
  if (stack.contains(HostAddress(&stack)) && !dispatch.facts.frame_holding(address)) return false;
  for (const RunningKernel& each : kernels_) {
    if (stack.contains(HostAddress(each.run))) return address > HostAddress(each.run);
  }
  return stack.contains(HostAddress(program_invocation_name)) ||
         HostAddress(program_invocation_name) - stack.end() < stack.size;
}

void ExactCheck::add_facts_for_kernel(Dispatch& dispatch, const Access& access, WordFacts& facts) {
  const Model& model = dispatch.model;
  const HostAddress address = facts.range.begin;
  const DeviceAddress on_device(address.value());
  const RunningKernel* kernel = kernel_of(dispatch, access);
  if (const auto slot = observer()->device_memory.slot_at(access.bytes.begin)) {
    const Allocation* block = model.allocations.holding(slot->block.begin);
    const UnmappedCopies::Copy* gone =
        slot->is_freed ? model.unmapped.at(slot->block.begin) : nullptr;
    facts.place = !slot->is_freed                                        ? Place::outside
                  : gone && (!block || block->made == gone->mapped.site) ? Place::unmapped
                                                                         : Place::freed;
    if (const Mapping* single =
            kernel ? single_element_after(kernel->run->plan, on_device) : nullptr) {
      place_in(*single, access, facts);
      facts.place = Place::outside;
    } else if (const Mapping* mapping =
                   slot->is_freed ? nullptr : mapping_in_block(model, slot->block, on_device)) {
      place_in(*mapping, access, facts);
    } else if (facts.place == Place::unmapped) {
      facts.mapped = gone->mapped;
      facts.range.begin = gone->mapped.storage.begin + (on_device - slot->block.begin);
      facts.unmapped = gone->unmapped;
    } else if (block) {
      place_in(dispatch.context, *block, facts);
    }
    facts.memory.range = {HostAddress(slot->whole.begin.value()), slot->whole.size};
    return;
  }
  constexpr std::uintptr_t kNearNull = std::uintptr_t{1} << 32;
  Memory& memory = facts.memory = dispatch.context.memory_at(address.value());
  for (const int device : model.shadow.devices()) {
    if (const Mapping* mapping = model.shadow.holder(device, address))
      facts.mapped = Mapped(*mapping);
  }
  bool is_hosts = false;
  if (memory.kind == Memory::Kind::stack) {
    is_hosts = is_hosts_stack(dispatch, address, memory.range);
    memory.range =
        is_hosts ? dispatch.context.bounds_of({address, kLongestScalar + 1}).range : facts.range;
  } else if (memory.kind == Memory::Kind::global) {
    is_hosts = dispatch.facts.is_hosts_variable(address);
  } else if (memory.on_host()) {
    // A library may have allocated it for the kernel.
    is_hosts = memory.made || facts.mapped || library_holding(memory.made_at) == Library::program;
  } else if (!memory.known()) {
    // The runtime may have a block of its own there by now.
    const bool is_free = !heap::block_holding(address);
    const UnmappedCopies::Copy* gone = model.unmapped.with_storage(address);
    const auto points_there = [&](const Step& step) {
      return step.action == Action::absent && gone->mapped.storage.contains(step.item->base);
    };
    const auto is_in_object = [&] {
      const auto is_its = [&](std::uintptr_t value) {
        return value == gone->mapped.storage.begin.value();
      };
      return find_pointer_on_device(dispatch.context, kernel->run->plan.mappings(), is_its)
          .has_value();
    };
    if (gone && kernel && heap::tracks_malloc &&
        ((is_free && std::ranges::any_of(kernel->run->plan.steps, points_there)) ||
         is_in_object())) {
      memory.range = gone->mapped.storage;
      facts.mapped = gone->mapped;
      facts.unmapped = gone->unmapped;
    }
    std::byte byte{};
    is_hosts = facts.unmapped || (is_free && !dispatch.bytes.read_host(address, {&byte, 1}));
    if (address.value() < kNearNull && is_hosts) memory.range = {HostAddress(), kNearNull};
  }
  const int device = kernel ? kernel->run->plan.construct.device : 0;
  if (!is_hosts || dispatch.context.is_untranslated(device, address) ||
      model.shadow.may_have_unseen_mapping({address, 1}))
    facts.place = Place::own;
}

WordFacts ExactCheck::facts_of(Dispatch& dispatch, const Access& access, const Mapping* known) {
  WordFacts facts{.range = bytes_of(access)};
  if (!access.state.is_copy()) {
    facts.store = words().store_numbered(access.cause);
  } else if (access.cause < copies_.size()) {
    facts.first_copy = copies_[access.cause].first;
  }
  if (access.state.on_device()) {
    add_device_facts(dispatch, access, known, facts);
  } else if (access.by_kernel) {
    add_facts_for_kernel(dispatch, access, facts);
  } else {
    add_host_facts(dispatch, access, facts);
  }
  return facts;
}

void ExactCheck::note_first_copy(Cause number, FirstCopy first) {
  copies_.resize(std::max<std::size_t>(copies_.size(), number + 1));
  if (number != 0) copies_[number].first = std::make_shared<const FirstCopy>(std::move(first));
}

rebuilt::Answer ExactCheck::take_from_thread(Dispatch& dispatch, Access access) {
  // The observer knows no kernel while several run. The others may have ended since.
  if (!access.kernel) {
    const rebuilt::Busy busy;
    if (const RunningKernel* kernel = kernel_of(dispatch, access))
      access.kernel = kernel->run->plan.construct.site;
  }
  return take(dispatch, access);
}

rebuilt::Answer ExactCheck::take(Dispatch& dispatch, const Access& access) {
  const rebuilt::Busy busy;
  const RunningKernel* kernel = kernel_of(dispatch, access);
  if (access.in_concurrent_loop)
    return take_in_concurrent_loop(dispatch, access), rebuilt::Answer();
  if (access.operation == Access::Operation::store && !access.by_kernel &&
      access.state == on_host(Value::copy_of_stale))
    return watch_copied(dispatch, access.bytes), rebuilt::Answer();
  if (const Mapping* copy =
          !access.by_kernel && access.state.on_device() && access.routine.empty()
              ? dispatch.model.copy_holding(DeviceAddress(access.bytes.begin.value()))
              : nullptr;
      copy && stands_in_for_library(*copy, access))
    return {.extent = {AnyAddress(copy->device.value()), copy->host.size},
            .counts_as_kernel = true};
  const WordFacts facts = facts_of(dispatch, access);
  const bool is_other_sides = access.state.on_device() != access.by_kernel;
  std::optional<Finding> pointer;
  if (is_other_sides && access.by_kernel && facts.place == Place::inside)
    pointer = explain_host_address(dispatch.context, kernel ? &kernel->run->plan : nullptr, facts,
                                   access.calls.front());
  const std::size_t findings_before = dispatch.results.findings.size();
  check_access(dispatch.context, access, facts, pointer ? &*pointer : nullptr, dispatch.results);
  Model& model = dispatch.model;
  if (access.state.is_unset() && access.by_kernel && access.first_copy == 0 && facts.mapped &&
      pages::are_in_use()) {
    if (access.operation == Access::Operation::compute) {
      model.unset_reported_below = model.shadow.next_serial();
    } else {
      model.unset_load = {access, *facts.mapped, facts.range.begin, model.shadow.next_serial()};
    }
  }
  if (dispatch.results.findings.size() > findings_before) {
    if (facts.first_copy) copies_[access.cause].is_reported = true;
    if (kernel && (pointer || facts.place != Place::inside)) kernel->run->has_bad_address = true;
    // The skipped copy has been reported with the read.
    for (const int device : facts.missing&& facts.missing->skip ? dispatch.model.shadow.devices()
                                                                : std::vector<int>()) {
      const Mapping* mapping = dispatch.model.shadow.holder(device, facts.range.begin);
      if (mapping && mapping->history) mapping->history->is_reported = true;
    }
  }
  if (access.first_copy != 0)
    note_first_copy(access.first_copy, {Copied::by_program, nullptr, access, facts});

  AnyRange extent = any_side(facts.memory.range);
  if (facts.place == Place::own && (!access.by_kernel || !facts.memory.known()))
    extent = access.bytes;
  if (!access.by_kernel && !access.state.on_device() && facts.place != Place::own) {
    const std::optional<heap::Block> block = heap::block_holding(facts.range.begin);
    constexpr std::size_t kLikelySameArray = std::size_t{1} << 20;
    extent = facts.mapped ? any_side(facts.mapped->storage)
             : block      ? any_side(block->range)
                          : AnyRange{access.bytes.begin, kLikelySameArray};
  }
  const bool is_exchanged =
      !access.by_kernel && dispatch.model.shadow.is_exchanged(facts.range.begin);
  const bool is_own = is_other_sides
                          ? facts.place == Place::own && !is_exchanged
                          : access.state == kLeftInBlock && facts.place != Place::outside;
  return {extent.contains(access.bytes.begin) ? extent : access.bytes, is_own};
}

void ExactCheck::take_queued(Dispatch& dispatch, const Site* routine) {
  rebuilt::Observer& seen = *observer();
  for (Access& access : seen.reporter.queued.take()) {
    const bool is_routines = routine && access.calls.front() == routine->pc;
    // Another thread's kernel may be running.
    if (is_routines) access.kernel = nullptr;
    take(dispatch, access);
    if (!is_routines || access.first_copy == 0) continue;
    FirstCopy first = *copies_[access.first_copy].first;
    first.how = access.by_kernel ? Copied::to_host : Copied::to_device;
    first.transfer = routine;
    if (first.facts.mapped && !first.facts.mapped->name) {
      Mapped& block = *first.facts.mapped;
      std::optional<Name> name = dispatch.facts.variable_at(*routine, block.storage, {}, 0);
      if (!name && block.is_block && block.site)
        name = dispatch.facts.variable_allocated_at(*block.site);
      if (name)
        block.name = &names_.try_emplace({routine, block.site}, std::move(*name)).first->second;
    }
    note_first_copy(access.first_copy, std::move(first));
  }
  if (seen.reporter.queued.overflowed.exchange(false) || seen.has_lost_accesses.exchange(false)) {
    dispatch.results.unchecked.push_back(cap_reached("some accesses of signal handlers",
                                                     "there were more than could wait for mapsan"));
  }
}

void ExactCheck::report_unused_copies(Dispatch& dispatch) {
  // One instruction may have copied words of several causes.
  boost::unordered_flat_set<std::uintptr_t> reported;
  for (const KnownCopy& each : copies_) {
    if (each.first && each.is_reported) reported.insert(each.first->access.calls.front());
  }
  for (KnownCopy& each : copies_) {
    if (each.first && !std::exchange(each.is_reported, true) &&
        !reported.contains(each.first->access.calls.front()))
      note_unused_copy(dispatch.context, *each.first, dispatch.results);
  }
  if (words().stores.is_full() || words().first_copies.is_full()) {
    dispatch.results.unchecked.push_back(
        cap_reached("which store or copy some findings go back to",
                    "mapsan tells " + caps::number(caps::kMostCauses) + " of each apart"));
  }
}

}  // namespace mapsan
