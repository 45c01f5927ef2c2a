#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/driver_event.h"

namespace mapsan {

// The mistakes after which nothing more is worth saying about contents.
struct PlanFaults {
  std::vector<const Item*> out_of_bounds;

  // A section that runs over its neighbours collides with them too.
  [[nodiscard]] bool overruns(HostRange range) const {
    return std::ranges::any_of(out_of_bounds, [&](const Item* item) {
      return item->range.wraps() || item->range.overlaps(range);
    });
  }
};

// Runs every check of plans on the latest steps, causes before their symptoms.
PlanFaults check_plan(const Context& context, const Plan& plan, Results& results);

// extension.cpp
void check_extension(const Context& context, const Plan& plan, const PlanFaults& faults,
                     Results& results);
void check_query_of_padding(const Context& context, const ApiCall& call, Results& results);

// struct_members.cpp
void check_struct_members(const Context& context, const Plan& plan, Results& results);

// counts.cpp
void check_double_count(const Plan& plan, Results& results);

// address-mixup, where OpenACC copies an attached pointer.
void check_attached_pointers(const Plan& plan, Results& results);
// A note for each item of an OpenACC update that GCC has dropped.
void check_left_out_items(const Plan& plan, Results& results);

// presence.cpp
void check_presence(const Context& context, const Plan& plan, Results& results);
// The runtime misplaces some pieces of a strided section, so one that misses proves nothing unless
// all of them do.
bool is_stray_piece(const Plan& plan, const Step& step);
// For a construct that has no device to run on.
void check_fallback(const Construct& construct, Results& results);

// sections.cpp. Adds the items that are out of bounds to `faults`.
void check_sections(const Context& context, const Plan& plan, PlanFaults& faults, Results& results);

// strided.cpp. Likewise, for the strided sections of an update.
void check_strided_sections(const Context& context, const Plan& plan, PlanFaults& faults,
                            Results& results);

// returned_locals.cpp: variables that stay mapped after their function has returned.
struct ReturnedLocal {
  int device;
  HostAddress mapping_begin;
  std::uint64_t serial;

  // Null once it has been unmapped.
  [[nodiscard]] const Mapping* mapping(const Shadow& shadow) const;
};
Finding outlives_function(const Mapping& mapping);
// Adds the local's directive to each finding about another variable of the same name.
void name_returned_locals(const Context& context, std::span<const ReturnedLocal> locals,
                          Results& results);

// lifetimes.cpp
void check_stale_mappings(const Context& context, const Plan& plan, Results& results);
// An unfinished task may be about to unmap what was released, so while there is one, the warning is
// put into `deferred` instead.
struct DeferredFinding {
  HostAddress mapping_begin;
  std::uint64_t serial;
  Finding finding;
};
void check_release(const Context& context, const StorageRelease& release,
                   std::vector<DeferredFinding>* deferred, Results& results);
void check_deferred(const Context& context, std::span<const DeferredFinding> deferred,
                    Results& results);

// kernel_arguments.cpp
bool has_pointer_arguments(const Plan& plan);
// The host pointers among the arguments that a kernel could be proven to follow.
std::vector<std::pair<HostAddress, Finding>> unmapped_arguments(const Context& context,
                                                                const Plan& plan);
// With `sees_accesses`, the exact check will tell whether the kernel follows a host pointer.
void check_kernel_arguments(const Context& context, const Plan& plan, bool sees_accesses,
                            Results& results);

// assumed_shape.cpp. For either end of a data region: the arrays for which use_device_addr gives the
// program the host address.
std::vector<Mapping*> check_assumed_shape(const Context& context, const Plan& plan,
                                          Results& results);

// api.cpp: before the call is forwarded.
void check_call(const Context& context, const ApiCall& call, Results& results);
void check_device_number(const Context& context, const Construct& construct, Results& results);
void check_host_free(const Context& context, const StorageRelease& release, Results& results);

// answers.cpp: after it has returned. `undisturbed` if no construct ran meanwhile.
void check_answer(const Context& context, const ApiCall& call, bool undisturbed, Results& results);

// unified_memory.cpp. `bases` are the call's base addresses as the runtime left them.
void check_shared_pointers(const Plan& plan, Results& results);
void check_returned_addresses(const Plan& plan, std::span<void* const> bases, Results& results);
void check_close_copies(const Context& context, const Plan& plan, std::span<const Probe> probes,
                        Results& results);
void check_allocation_is_separate(const Context& context, const ApiCall& call, Results& results);

// driver.cpp. Nothing more can be said of the mappings for which the driver contradicts the plan.
std::vector<Mapping*> disputed_mappings(const Plan& plan, std::span<const DriverEvent> events,
                                        Results& results);
// On an APU the runtime may choose to map nothing, which shows in no argument.
void report_zero_copy(Results& results);
// For a runtime that cannot be asked beforehand: whether a new mapping has turned out to have no copy.
bool check_zero_copy(const Plan& plan, std::span<const Probe> probes, Results& results);
// For a call that the program has made itself.
void check_driver_call(const Context& context, const DriverEvent& event, Results& results);
// The driver has reported an illegal address. `suspicions` were found before the kernel ran.
void check_kernel_fault(const Context& context, const Plan& plan,
                        std::span<const Finding> suspicions, Results& results);

// audit.cpp: where the shadow may not match the runtime. None of these makes a finding. Each lists what
// it has met as unchecked, and returns the storage of which nothing more can be said.
struct PresenceQuestion {
  HostAddress address;
  // What is in doubt if the two answers differ.
  HostRange storage;
  bool runtime_has_it = false;
};
using PresenceQuestions = std::vector<PresenceQuestion>;
// About the storage that the construct names.
PresenceQuestions presence_questions(const Shadow& shadow, const Plan& plan);
// Storage that another unfinished construct uses too is left out. `removals_pending` if the runtime may
// still have mappings that a nowait construct has removed.
std::vector<HostRange> disputed_storage(const Shadow& shadow, const Plan& plan,
                                        const PresenceQuestions& answered, bool removals_pending,
                                        Results& results);
std::vector<HostRange> storage_of_unknown_types(const Shadow& shadow, const Construct& construct,
                                                Results& results);
// The shadow stops at a step that aborts the program. If that step rests on storage that may have an
// unseen mapping, the runtime may well go on with the other items.
std::vector<HostRange> storage_of_doubtful_abort(const Shadow& shadow, const Plan& plan);
// Where a copy is skipped only because of the order of the construct's own items.
std::vector<HostRange> storage_that_order_decides(const Shadow& shadow, const Plan& plan,
                                                  Results& results);

// leaks.cpp. Whether the program has yet to unmap it, as opposed to the compiler or the runtime.
bool is_left_by_program(const Mapping& mapping);
// What has a lower serial number came from the parent process.
struct Inherited {
  std::uint64_t mappings = 0;
  std::uint64_t allocations = 0;
};
void check_leaks(const Context& context, const Inherited& inherited, Results& results);

}  // namespace mapsan
