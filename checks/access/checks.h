#pragma once

#include <functional>
#include <span>

#include "checks/data/checks.h"
#include "shadow/crash.h"
#include "shadow/word_facts.h"

// The rules of level access.
namespace mapsan {

// accesses.cpp

// Adds the finding, if `judge` has a verdict. Where a kernel has used host memory, `pointer` is a finding at
// its launch that says how it came by the address.
void check_access(const Context& context, const Access& access, const WordFacts& facts,
                  const Finding* pointer, Results& results);
// At the end of the run, for a copy that nothing was seen to use.
void note_unused_copy(const Context& context, const FirstCopy& first, Results& results);
// Whether the access is to another variable, which has the place of a local array that is out of scope.
bool is_of_other_variable(Program& program, const WordFacts& facts, const Frame& frame,
                          const Access& access);

// The directive at `site` copies back `unset`, where a kernel's arithmetic has left the poison's NaN.
void check_unset_result(const Context& context, const Mapping& mapping, const Site* site,
                        HostAddress unset, Results& results);

// host_addresses.cpp

// For `check_access`. `kernel` is null if it is not known which kernel has made the access, whose
// return address is `use`.
Finding explain_host_address(const Context& context, const Plan* kernel, const WordFacts& facts,
                             std::uintptr_t use);
// For a pointer in a struct that no clause has set on the device, and that may have led to the address.
std::optional<Finding> through_unset_member(const Context& context, const Plan& kernel,
                                            std::uintptr_t address);
// The first wanted pointer in the device copies of these mappings, with its place on the host.
std::optional<std::pair<const Mapping*, HostAddress>> find_pointer_on_device(
    const Context& context, const std::vector<Mapping*>& mappings,
    const std::function<bool(std::uintptr_t)>& wanted);

// crashes.cpp

void check_crash(const Context& context, const Plan& kernel, const Crash& crash, Results& results);
// For the launcher: the program has died of SIGSEGV while this kernel ran, and mapsan's handler was not called.
Finding crash_without_handler(const Location& kernel, int device, int signal);

// markers.cpp. Both return whether they have found something.

// `bytes` is what a GPU has in place of the canary after the kernel at `site`.
bool check_canary(const Context& context, const Mapping& mapping, const Markers& markers,
                  std::span<const std::byte> bytes, const Site* site, Results& results);
// After a step that has copied back.
bool check_poison(const Context& context, const Plan& plan, const Step& step,
                  const Markers& markers, Results& results);

}  // namespace mapsan
