// unmapped-pointer, and device pointers that a kernel cannot use.
#include <fmt/core.h>

#include <algorithm>

#include "checks/map/checks.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

// A pointer in is_device_ptr arrives just as a firstprivate integer of its width does.
bool passed_by_value(const Item& item) {
  return item.literal && !item.implicit && item.range.size == sizeof(void*);
}

bool captured(const Item& item) { return item.range.empty() && !item.is_private && !item.attach; }

bool points_somewhere(const Item& item) {
  return item.parameter && item.base && !item.pointee && (passed_by_value(item) || captured(item));
}

bool is_translated(const Context& context, const Plan& plan, const Item& item) {
  if (item.literal) return false;
  const MappingTable& table = context.shadow.table(plan.construct.device);
  const HostAddress address = item.range.begin;
  // A pointer to the end of a mapped range is no mistake, although it is not translated.
  return table.find({address, 0}, context.shadow.traits().zero_length_finds_base).mapping ||
         table.find({address - 1, 1}, false).mapping || table.leaving({address, 1}) ||
         context.shadow.may_have_unseen_mapping({address, 1});
}

// use_device_ptr gives the address that element 0 would have, which may lie before the device copy.
bool is_biased_device_pointer(const Context& context, const Plan& plan, const Item& item) {
  return std::ranges::any_of(
      context.shadow.table(plan.construct.device).all(), [&](const Mapping* each) {
        return each->address_given && each->device &&
               each->on_device(each->base).value() == item.range.begin.value();
      });
}

bool is_meant_as_host_pointer(const Context& context, const Plan& plan, const Item& item,
                              const Memory& memory) {
  // An explicit section that happens to be empty, here or in an earlier construct.
  if (context.shadow.table(plan.construct.device).mapped_empty(item.range.begin)) return false;
  if (!item.literal) return item.implicit || (!item.to && !item.from);
  // With no device, use_device_ptr gives the host's address.
  if (context.simulated() && passed_by_value(item)) return false;
  // A device pointer that is biased for a section's lower bound may land anywhere in the heap.
  if (!passed_by_value(item) || memory.kind != Memory::Kind::heap ||
      memory.range.begin == item.range.begin)
    return true;
  return context.shadow.holder(plan.construct.device, item.range.begin) &&
         !is_biased_device_pointer(context, plan, item);
}

// Pinned memory, or any with pageable access, needs no mapping if the runtime leaves the pointer alone.
bool gets_through(const Context& context, const Plan& plan, const Item& item,
                  const Memory& memory) {
  return (item.literal || !context.shadow.traits().nulls_unmapped_pointers) &&
         context.reaches(plan.construct.device, item.range.begin, memory);
}

// The largest array of the kernel that stays on the device. A program that keeps one there would not want
// another copied at each launch.
const Mapping* resident_array(const Plan& plan) {
  const Mapping* largest = nullptr;
  for (const Step& step : plan.steps) {
    const Mapping* each = step.mapping;
    if (each && each->site && each->site != plan.construct.site && !each->descriptor &&
        (!largest || each->host.size > largest->host.size))
      largest = each;
  }
  return largest;
}

std::string_view pointer_in(const Item& item) {
  return is_variable(item.name) ? root_variable(item.name->expression) : "pointer";
}

// NVIDIA's compiler looks such a pointer up, but the standard and GCC treat it as any other scalar.
void check_held_pointers(const Plan& plan, Results& results) {
  for (const Step& step : plan.steps) {
    if (!step.item->held_pointer || step.action != Action::retain) continue;
    const std::string name = subject(*step.item);
    Finding finding = about(plan, *step.item, Rule::unmapped_pointer, Severity::warning);
    if (step.item->name && step.item->name->fortran) {
      finding.severity = Severity::note;
      finding.message = fmt::format(
          "GCC passes the host's address of {}, as it does for a name that select type gives; the "
          "virtual device looks it up",
          subject(*step.mapping));
      finding.fix =
          "this is the compiler's fault; for GCC on a GPU, put the name in a present clause";
      results.add(std::move(finding));
      continue;
    }
    finding.message = fmt::format(
        "the pointer {} is in no data clause of this kernel, so on a GPU GCC passes its host "
        "address; "
        "NVIDIA's compiler and the virtual device look it up",
        name);
    finding.related = {mapped_here(*step.mapping)};
    finding.fix =
        fmt::format("add present({}[0:length]) to this directive", pointer_in(*step.item));
    results.add(std::move(finding));
  }
}

Finding host_pointer(const Context& context, const Plan& plan, const Item& item,
                     const Memory& memory) {
  const bool as_device_pointer = passed_by_value(item);
  Finding finding =
      about(plan, item, as_device_pointer ? Rule::address_mixup : Rule::unmapped_pointer,
            Severity::warning);
  const std::string name = subject(item);
  const Mapping* resident = as_device_pointer || item.literal ? nullptr : resident_array(plan);
  if (as_device_pointer) {
    finding.message =
        fmt::format("{} is passed as a device pointer, but points into {}", name, describe(memory));
    finding.fix = in_language(
        plan.construct.site,
        "get the device address with use_device_ptr, or map the storage instead",
        "get the device address with host_data use_device, or use present instead of deviceptr");
  } else {
    finding.message = fmt::format("{} points into {}, which is not mapped on device {}", name,
                                  describe(memory), finding.device);
    if (item.literal && context.shadow.holder(finding.device, item.range.begin))
      finding.message =
          fmt::format("{} is passed as it is, so it points into {} and not into the device copy",
                      name, describe(memory));
    const std::string_view pointer = pointer_in(item);
    if (is_openacc(plan.construct.site)) {
      finding.fix = fmt::format(
          "add copy({}[0:length]) to this directive or, if it runs in a loop, to a data construct "
          "around the loop",
          pointer);
    } else if (item.literal) {
      finding.fix = "drop firstprivate, which passes the host address as it is";
      // GCC passes the two alike.
      if (context.shadow.traits().family == Family::gcc)
        finding.fix += "; for is_device_ptr, get the device address with use_device_ptr";
    } else if (resident) {
      finding.fix =
          fmt::format("map {}[0:length] where the kernel's other arrays are mapped", pointer);
    } else {
      finding.fix = fmt::format(
          "add map(tofrom: {}[0:length]) to this kernel or, if it runs in a loop, to a target data "
          "around the loop",
          pointer);
    }
    if (context.shadow.traits().family == Family::gcc && !is_openacc(plan.construct.site) &&
        (context.simulated() || context.shadow.environment().is_virtual))
      finding.fix += "; if the program requires unified_shared_memory, pass --unified-memory";
  }
  finding.related = history(memory);
  if (resident)
    finding.related.push_back(
        {"others mapped here", "the kernel's other arrays are mapped here", at(resident->site)});
  for (const int device : context.shadow.devices()) {
    const Mapping* elsewhere = context.shadow.holder(device, item.range.begin);
    if (elsewhere && device != finding.device && !as_device_pointer)
      finding.related.push_back(mapped_elsewhere(*elsewhere));
  }
  return finding;
}

// Whether the kernel can follow a host pointer only because of what this machine can do.
bool works_only_here(const Context& context, const Plan& plan, const Item& item,
                     const Memory& memory) {
  // In is_device_ptr the program says that it knows the device to reach the memory.
  if (passed_by_value(item)) return false;
  if (!context.unified()) return gets_through(context, plan, item, memory);
  return context.model.mapped_in_place && !context.model.was_mapped_in_place(item.range.begin);
}

Finding unportable_pointer(const Context& context, const Plan& plan, const Item& item,
                           const Memory& memory) {
  Finding finding = host_pointer(context, plan, item, memory);
  finding.severity = Severity::note;
  finding.message += "; this device can use host memory, but many GPUs cannot";
  finding.fix = fmt::format("to make the program portable, {}; or require unified_shared_memory",
                            finding.fix);
  return finding;
}

Finding unusable_device_pointer(const Plan& plan, const Item& item, const Memory& memory) {
  const bool freed = memory.kind == Memory::Kind::freed;
  Finding finding =
      about(plan, item, freed ? Rule::use_after_free : Rule::wrong_device, Severity::warning);
  finding.message = fmt::format("a kernel on device {} gets {}, which points into {}",
                                finding.device, subject(item), describe(memory));
  finding.related = history(memory);
  finding.fix =
      freed ? "free it after the last kernel that uses it"
      : memory.device == kSomeDevice
          ? "allocate it on this device, or enable peer access"
          : fmt::format(
                "run the kernel on device {}, or copy the data with {}", memory.device,
                in_language(plan.construct.site, "omp_target_memcpy", "acc_memcpy_to_device"));
  return finding;
}

}  // namespace

bool has_pointer_arguments(const Plan& plan) {
  const auto unmapped = [](const Step& step) {
    return (step.action == Action::absent || step.item->held_pointer) &&
           points_somewhere(*step.item);
  };
  return std::ranges::any_of(plan.steps, unmapped) ||
         std::ranges::any_of(plan.construct.items, [](const Item& item) {
           return item.literal && points_somewhere(item);
         });
}

std::vector<std::pair<HostAddress, Finding>> unmapped_arguments(const Context& context,
                                                                const Plan& plan) {
  std::vector<std::pair<HostAddress, Finding>> found;
  for (const Item& item : plan.construct.items) {
    if (!points_somewhere(item) || is_translated(context, plan, item)) continue;
    const Memory memory = context.memory_at(item.range.begin.value());
    if (memory.on_host() && !context.is_untranslated(plan.construct.device, item.range.begin))
      found.emplace_back(item.range.begin, host_pointer(context, plan, item, memory));
  }
  return found;
}

void check_kernel_arguments(const Context& context, const Plan& plan, bool sees_accesses,
                            Results& results) {
  check_held_pointers(plan, results);
  std::size_t position = plan.construct.leading_parameters;
  for (const Item& item : plan.construct.items) {
    const std::size_t parameter = item.parameter ? position++ : 0;
    if (!points_somewhere(item) || is_translated(context, plan, item)) continue;
    const Memory memory =
        context.memory_of(passed_by_value(item) ? plan.construct.device : context.model.host_device,
                          item.range.begin.value());
    const bool unmapped = memory.on_host() && context.shadow.knows_all_mappings() &&
                          !context.is_untranslated(plan.construct.device, item.range.begin) &&
                          is_meant_as_host_pointer(context, plan, item, memory);
    const bool misplaced_host =
        unmapped && !context.unified() && !gets_through(context, plan, item, memory);
    const bool unportable = unmapped && works_only_here(context, plan, item, memory);
    const bool unusable = context.is_remote(plan.construct.device, item.range.begin, memory) ||
                          (memory.kind == Memory::Kind::freed && context.program.knows_devices() &&
                           memory.device == plan.construct.device);
    if (!misplaced_host && !unportable && !unusable) continue;
    // Where the code cannot be read, firstprivate is taken at its word.
    const bool asked_for_value = item.literal && captured(item) && unmapped;
    const Passing passing = plan.construct.passing;
    const std::optional<bool> may_follow = context.program.kernel_may_follow(
        {passing == Passing::array_of_values ? item.argument : parameter, passing});
    if (!may_follow.value_or(!asked_for_value)) continue;
    Finding finding = misplaced_host ? host_pointer(context, plan, item, memory)
                      : unportable   ? unportable_pointer(context, plan, item, memory)
                                     : unusable_device_pointer(plan, item, memory);
    if (misplaced_host && sees_accesses) finding.severity = Severity::note;
    results.add(std::move(finding));
  }
}

}  // namespace mapsan
