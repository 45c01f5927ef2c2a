#pragma once

#include <cstdint>
#include <span>

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/driver_event.h"

namespace mapsan {

// Runs every check of plans on the latest steps, causes before their symptoms.
void check_plan(const Context& context, const Plan& plan, Verdict& verdict);

// extension.cpp
void check_extension(const Context& context, const Plan& plan, Verdict& verdict);
void check_query_of_padding(const Context& context, const ApiCall& call, Verdict& verdict);

// struct_members.cpp
void check_struct_members(const Context& context, const Plan& plan, Verdict& verdict);

// counts.cpp
void check_double_count(const Plan& plan, Verdict& verdict);

// presence.cpp
void check_presence(const Context& context, const Plan& plan, Verdict& verdict);
// The runtime misplaces some pieces of a strided section, so one that misses proves nothing unless
// all of them do.
bool is_stray_piece(const Plan& plan, const Step& step);
// For a construct that has no device to run on.
void check_fallback(const Construct& construct, Verdict& verdict);

// sections.cpp
void check_sections(const Context& context, const Plan& plan, Verdict& verdict);

// lifetimes.cpp
void check_stale_mappings(const Context& context, const Plan& plan, Verdict& verdict);
void check_pending_transfers(const Context& context, const Plan& plan, Verdict& verdict);
Finding freed_while_mapped(const MappingOnDevice& mapped, const Death& death);

// kernel_arguments.cpp
bool has_pointer_arguments(const Plan& plan);
// The host pointers among the arguments that a kernel could be proven to follow.
std::vector<std::pair<HostAddress, Finding>> unmapped_arguments(const Context& context,
                                                                const Plan& plan);
void check_kernel_arguments(const Context& context, const Plan& plan, Verdict& verdict);

// api.cpp: before the call is forwarded.
void check_call(const Context& context, const ApiCall& call, Verdict& verdict);
void check_device_number(const Context& context, const Construct& construct, Verdict& verdict);
void check_host_free(const Context& context, const Death& death, Verdict& verdict);

// answers.cpp: after it has returned. `undisturbed` if no construct ran meanwhile.
void check_answer(const Context& context, const ApiCall& call, bool undisturbed, Verdict& verdict);

// unified_memory.cpp. `bases` are the call's base addresses as the runtime left them.
void check_shared_pointers(const Plan& plan, Verdict& verdict);
void check_returned_addresses(const Plan& plan, std::span<void* const> bases, Verdict& verdict);
void check_close_copies(const Context& context, const Plan& plan, std::span<const Probe> probes,
                        Verdict& verdict);
void check_allocation_is_separate(const Context& context, const ApiCall& call, Verdict& verdict);

// driver.cpp. Nothing more can be said of the mappings for which the driver contradicts the plan.
std::vector<Mapping*> disputed_mappings(const Plan& plan, std::span<const DriverEvent> events,
                                        Verdict& verdict);
Finding freed_by_driver(const Mapping& mapping, std::vector<std::uintptr_t> calls);
// `suspicions` were found before the kernel ran.
Finding kernel_fault(const Context& context, const Plan& plan, std::span<const Finding> suspicions);

// leaks.cpp. What has a lower serial number came from the parent process.
struct Inherited {
  std::uint64_t mappings = 0;
  std::uint64_t allocations = 0;
};
void check_leaks(const Context& context, const Inherited& inherited, Verdict& verdict);

}  // namespace mapsan
