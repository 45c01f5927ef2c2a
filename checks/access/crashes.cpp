// kernel-crash.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "checks/access/checks.h"
#include "checks/elements.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

constexpr std::uintptr_t kNearNull = std::uintptr_t{1} << 32;

std::pair<const char*, const char*> meaning_and_fix(int signal) {
  switch (signal) {
    case SIGFPE:
      return {"SIGFPE, as a division of integers by zero raises",
              "check the operands on this line, and that their values have reached the device"};
    case SIGABRT:
      return {"SIGABRT, as a failed assertion raises",
              "check the values that the kernel has tested, and that they have reached the device"};
    case SIGILL:
      return {"SIGILL, an illegal instruction or a trap",
              "if this line has no trap, build the program for this machine's processor"};
    default:
      return {signal == SIGBUS ? "SIGBUS" : "SIGSEGV",
              "correct the index or the pointer, or map all that the kernel touches"};
  }
}

// With LLVM, a pointer into storage that is not mapped may arrive as it is, or as null.
bool blame_argument(const Plan& kernel, std::uintptr_t address, Finding& finding) {
  for (const Step& step : kernel.steps) {
    const Item& item = *step.item;
    if (step.action != Action::absent || !item.range.empty() || !item.parameter ||
        (address >= kNearNull && address - item.base.value() >= kNearNull))
      continue;
    finding.message +=
        fmt::format("; the pointer {} {}", subject(item), item.base ? "is not mapped" : "is null");
    finding.variable = item.name ? item.name->expression : "";
    finding.fix = item.base ? "map the storage before this kernel, or on its directive"
                            : "allocate its storage, and map that before this kernel";
    return true;
  }
  return false;
}

void name_nearest_mapping(const Context& context, const Plan& kernel, DeviceAddress address,
                          Finding& finding) {
  const auto distance = [&](const Mapping* each) {
    const DeviceAddress end = each->device + each->host.size;
    return address < each->device ? each->device - address : address - std::min(address, end);
  };
  std::vector<Mapping*> mappings = kernel.mappings();
  std::erase_if(mappings, [](const Mapping* each) { return !each->device || each->descriptor; });
  if (mappings.empty()) return;
  const Mapping& nearest = **std::ranges::min_element(mappings, {}, distance);
  const Mapped mapped(nearest);
  if (distance(&nearest) >= kNearNull) {
    finding.message +=
        fmt::format("; no mapping is near, and the nearest is that of {}", subject(mapped));
    return;
  }
  finding.message +=
      fmt::format("; the nearest mapping is that of {}, which {} {} {}", subject(mapped),
                  address < nearest.device ? "begins" : "ends", bytes(distance(&nearest)),
                  address < nearest.device ? "later" : "earlier");
  if (element_size(context.program, mapped) > 0)
    finding.message +=
        fmt::format(", so that this would be {}",
                    elements(context.program, mapped, {nearest.on_host(address), 1}));
  if (mapped.site && mapped.site != kernel.construct.site)
    finding.related.push_back(mapped_here(mapped));
}

void explain_address(const Context& context, const Plan& kernel, std::uintptr_t address,
                     Finding& finding) {
  finding.message += fmt::format(" at address {:#x}", address);
  if (const std::optional<Finding> member = through_unset_member(context, kernel, address)) {
    finding.rule = member->rule;
    finding.message += "; " + member->message;
    finding.variable = member->variable;
    finding.related = member->related;
    finding.fix = member->fix;
  } else if (!blame_argument(kernel, address, finding)) {
    if (address < kNearNull) {
      finding.message += ", as if through a null pointer";
      finding.fix = "set the pointer that this line follows, and map what it points to";
    }
    name_nearest_mapping(context, kernel, DeviceAddress(address), finding);
  }
}

}  // namespace

void check_crash(const Context& context, const Plan& kernel, const Crash& crash, Results& results) {
  const auto [meaning, fix] = meaning_and_fix(crash.signal);
  Finding finding{.rule = Rule::kernel_crash,
                  .message = fmt::format("the kernel has died of {}", meaning),
                  .device = kernel.construct.device,
                  .location = {.calls = crash.calls},
                  .fix = fix,
                  .stack_calls = crash.calls};
  if ((crash.signal == SIGSEGV || crash.signal == SIGBUS) && crash.address)
    explain_address(context, kernel, *crash.address, finding);
  mark_kernel(finding, kernel.construct.site);
  results.findings.push_back(std::move(finding));
}

Finding crash_without_handler(const Location& kernel, int device, int signal) {
  const std::string_view meaning = meaning_and_fix(signal).first;
  return {
      .rule = Rule::kernel_crash,
      .message = fmt::format(
          "the program has died of {} while this kernel ran, and cannot tell the address or the "
          "thread, since it {}had blocked the signal",
          meaning.substr(0, meaning.find(',')),
          signal == SIGSEGV ? "had run out of stack or " : ""),
      .device = device,
      .location = kernel,
      .fix = signal == SIGSEGV
                 ? "make the kernel's private arrays and its recursion smaller, or raise "
                   "OMP_STACKSIZE "
                   "and ulimit -s; if the program blocks the signal, unblock it to learn more"
                 : "unblock the signal to learn more"};
}

}  // namespace mapsan
