#include "observe/watchpoints/watchpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// The C library does not declare these yet.
constexpr int kTrapPerf = 6;
struct PerfSignal {
  void* address;
  std::uint64_t data;
  std::uint32_t type;
  std::uint32_t delivered_late;
};
constexpr std::uint64_t kOurs = 0x6d61'7073'616e'0000;

// The page may be closed.
std::uintptr_t pointer_at(std::uintptr_t address, std::uintptr_t otherwise) {
  read_own_memory(address, std::as_writable_bytes(std::span(&otherwise, 1)));
  return otherwise;
}

}  // namespace

int Watchpoints::open(Slot& slot, const Watch& watch) {
  slot.watch = watch;
  slot.ignored = 0;
  const std::uintptr_t now_at = watch.device_address != 0 ? watch.device_address : watch.address;
  if (!read_own_memory(now_at, std::as_writable_bytes(std::span(&slot.value, 1)))) return 0;
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.size = sizeof attributes;
  attributes.bp_type = HW_BREAKPOINT_RW;
  attributes.bp_addr = watch.address;
  attributes.bp_len = HW_BREAKPOINT_LEN_1;
  attributes.sample_period = 1;
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.inherit = attributes.inherit_thread = attributes.remove_on_exec = attributes.sigtrap =
      1;
  attributes.sig_data = kOurs + static_cast<std::uint64_t>(&slot - slots_.data());
  slot.live = true;
  std::error_code error;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", error)) {
    if (slot.count == slot.descriptors.size()) return EMFILE;
    const long descriptor =
        syscall(SYS_perf_event_open, &attributes, std::stoi(thread.path().filename()), -1, -1,
                PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0 && errno != ESRCH) return errno;
    if (descriptor < 0) continue;
    slot.descriptors[slot.count] = static_cast<int>(descriptor);
    ++slot.count;
  }
  return error.value();
}

void Watchpoints::silence(Slot& slot) {
  for (const int descriptor : std::span(slot.descriptors).first(slot.count))
    ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0);
}

void Watchpoints::close(Slot& slot) {
  slot.live = false;
  for (const int descriptor : std::span(slot.descriptors).first(slot.count.exchange(0))) {
    // The program may have closed it, and be using the number.
    if (ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0) == 0) ::close(descriptor);
  }
}

void Watchpoints::abandon() {
  for (Slot& slot : slots_) {
    slot.live = false;
    for (const int descriptor : std::span(slot.descriptors).first(slot.count.exchange(0))) {
      std::uint64_t id = 0;
      if (ioctl(descriptor, PERF_EVENT_IOC_ID, &id) == 0) ::close(descriptor);
    }
  }
}

void Watchpoints::end_reads_in(HostRange range) {
  for (Slot& slot : slots_) {
    if (!slot.watch.by_kernel && range.contains(HostAddress(slot.watch.address)) &&
        slot.live.exchange(false))
      silence(slot);
  }
}

int Watchpoints::set(std::span<const Watch> watches) {
  for (Slot& slot : slots_) {
    if (!slot.live || std::ranges::find(watches, slot.watch) == watches.end()) close(slot);
  }
  for (const Watch& watch : watches) {
    if (std::ranges::any_of(slots_,
                            [&](const Slot& slot) { return slot.live && slot.watch == watch; }))
      continue;
    auto* vacant = std::ranges::find_if(slots_, [](const Slot& slot) { return slot.count == 0; });
    if (vacant == slots_.end()) break;
    if (const int error = open(*vacant, watch); error != 0) return error;
  }
  return 0;
}

bool Watchpoints::handle(const siginfo_t& info, const ucontext_t& context, bool own) {
  PerfSignal signal{};
  std::memcpy(&signal, &info.si_addr, sizeof signal);
  if (info.si_code != kTrapPerf || signal.data - kOurs >= slots_.size()) return false;
  Slot& slot = slots_[signal.data - kOurs];
  const std::uintptr_t address = slot.watch.address;
  if (!slot.live || reinterpret_cast<std::uintptr_t>(signal.address) != address) return true;
  // The variable is changing places with its device copy.
  if (own && slot.watch.device_address != 0) return true;
  const auto pc = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  const bool by_kernel = in_kernel ? in_kernel() : kernel_code.contains(HostAddress(pc));
  const bool late = signal.delivered_late != 0;
  // A plain load would trip the watchpoint again.
  std::uint8_t value = 0;
  const bool changed = !read_own_memory(address, std::as_writable_bytes(std::span(&value, 1))) ||
                       value != slot.value;
  const bool gone =
      slot.watch.return_slot != 0 &&
      pointer_at(slot.watch.return_slot, slot.watch.return_address) != slot.watch.return_address;
  const bool counts = !own && !late && !gone && by_kernel == slot.watch.by_kernel &&
                      (slot.watch.in_libraries || !c_library_.contains(pc) ||
                       c_library_.is_told_to_read(HostAddress(address), context));
  // What the library has done near an edge may have been a store of the same value.
  const bool may_be_written = changed || (!own && c_library_.contains(pc));
  if (!counts && !(may_be_written && slot.watch.reads_only) && !late && !gone &&
      ++slot.ignored < caps::kIgnoredWatchpointHits)
    return true;
  if (!slot.live.exchange(false)) return true;
  silence(slot);
  // Without a pc it only tells that the watch has ended.
  log_.add({.kind = TrappedAccess::Kind::watched,
            .writes = changed || !counts,
            .by_kernel = counts && by_kernel,
            .address = slot.watch.device_address != 0 ? slot.watch.device_address : address,
            .pc = counts ? pc : 0,
            .caller = pointer_at(context.uc_mcontext.gregs[REG_RSP], 0),
            .word = read_own_word(slot.watch.word),
            .state = slot.watch.state});
  return true;
}

}  // namespace mapsan
