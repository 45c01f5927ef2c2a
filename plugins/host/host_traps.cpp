#include "plugins/host/host_traps.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstring>
#include <utility>

#include "plugins/host/memory_use.h"

namespace mapsan {
namespace {

Watchpoints* installed = nullptr;

HostRange module_around(const void* code) {
  dl_find_object found{};
  if (_dl_find_object(const_cast<void*>(code), &found) != 0) return {};
  return HostRange::between(HostAddress(found.dlfo_map_start), HostAddress(found.dlfo_map_end));
}

}  // namespace

HostTraps::HostTraps() : watchpoints_(log) {
  watchpoints_.c_library = module_around(reinterpret_cast<const void*>(&pthread_self));
}

void HostTraps::install(ClaimSignal claim) {
  installed = &watchpoints_;
  claim(SIGTRAP, [](const siginfo_t& info, ucontext_t& context, bool own) {
    return installed->handle(info, context, own);
  });
  pthread_atfork(nullptr, nullptr, [] { installed->abandon(); });
}

HostRange HostTraps::note_kernel(const void* kernel) {
  kernel_ = reinterpret_cast<std::uintptr_t>(kernel);
  return watchpoints_.kernel_code = module_around(kernel);
}

void HostTraps::watch(std::span<const Watch> watches) {
  const char* rules =
      "stale-host-read, the proof of unmapped-pointer, and stale-device-read of globals";
  if (const int error = watches_refused_ ? 0 : watchpoints_.set(watches); error != 0) {
    gap(rules, std::string("hardware watchpoints are refused: ") + std::strerror(error));
    watches_refused_ = true;
    watchpoints_.set({});
  } else if (!watches.empty() && !watches_refused_) {
    gap(std::string(rules) + ", at all but four bytes at a time",
        "the hardware has four watchpoints");
  }
}

std::vector<Access> HostTraps::take_accesses() {
  std::vector<Access> accesses = log.take();
  for (Access& access : accesses) {
    if (!watchpoints_.c_library.contains(HostAddress(access.pc))) access.caller = 0;
    if (access.kind != Access::Kind::watched || access.pc == 0) continue;
    const bool in_kernel = watchpoints_.kernel_code.contains(HostAddress(access.pc));
    access.writes = !previous_reads(access.pc, access.writes, in_kernel ? kernel_ : 0);
  }
  return accesses;
}

std::vector<Traps::Gap> HostTraps::take_gaps() { return std::exchange(gaps_, {}); }

void HostTraps::gap(const std::string& what, const std::string& why) {
  if (told_.insert(what + why).second) gaps_.push_back({what, why});
}

}  // namespace mapsan
