#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "checks/finding.h"
#include "shadow/allocations.h"
#include "shadow/api_call.h"
#include "shadow/plan.h"
#include "shadow/shadow.h"

namespace mapsan {

// What the checks may ask about the running program.
class Program {
 public:
  virtual ~Program() = default;

  // Nothing if the debug information at `site` does not say.
  virtual std::optional<bool> member_is_pointer(const Site& site, const Name& member) = 0;
};

struct Context {
  const Shadow& shadow;
  const Allocations& allocations;
  Program& program;
  // The host's own device number, which is also the number of devices.
  int host_device = 0;
};

// Runs every check of plans on the latest steps, causes before their symptoms.
void check_plan(const Context& context, const Plan& plan, Verdict& verdict);
// The same for a call of a routine that has returned.
void check_result(const Context& context, const ApiCall& call, Verdict& verdict);

// extension.cpp
void check_extension(const Context& context, const Plan& plan, Verdict& verdict);
void check_query_of_padding(const Context& context, const ApiCall& call, Verdict& verdict);

// counts.cpp
void check_double_count(const Plan& plan, Verdict& verdict);

// presence.cpp
void check_presence(const Context& context, const Plan& plan, Verdict& verdict);
// For a construct that has no device to run on.
void check_fallback(const Construct& construct, Verdict& verdict);

// unified_memory.cpp. `bases` are the call's base addresses as the runtime left them.
void check_shared_pointers(const Plan& plan, Verdict& verdict);
void check_returned_addresses(const Plan& plan, std::span<void* const> bases, Verdict& verdict);
void check_close_copies(const Context& context, const Plan& plan, std::span<const Probe> probes,
                        Verdict& verdict);

// leaks.cpp. What has a lower serial number came from the parent process.
struct Inherited {
  std::uint64_t mappings = 0;
  std::uint64_t allocations = 0;
};
void check_leaks(const Context& context, const Inherited& inherited, Verdict& verdict);

}  // namespace mapsan
