#include "observe/watchpoints/watchpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "observe/instructions/memory_use.h"
#include "observe/instructions/value_flow.h"
#include "process/modules.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// A perf_event_attr of Linux 5.13. Older headers lack what it has added.
using PerfRequest = std::array<std::uint64_t, 16>;

// Adds inherit_thread, remove_on_exec, sigtrap and sig_data.
PerfRequest with_signal(const perf_event_attr& attributes, std::uint64_t data) {
  constexpr std::size_t kWordOfFlags = 5;
  PerfRequest request{};
  std::memcpy(request.data(), &attributes, std::min(sizeof attributes, sizeof request));
  request[kWordOfFlags] |= std::uint64_t{0b111} << 35;
  request.back() = data;
  return request;
}

// The C library does not declare this yet.
struct PerfSignal {
  void* address;
  std::uint64_t data;
  std::uint32_t type;
  std::uint32_t delivered_late;
};
constexpr std::uint64_t kOurs = 0x6d61'7073'616e'0000;

// A plain load could trip a watchpoint.
template <typename Value>
Value value_at(std::uintptr_t address) {
  Value value{};
  read_own_memory(address, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

// What the instruction at `start`, which has tripped a watchpoint, has done. The signal comes after it.
Trapped use_by(std::uintptr_t start, const ucontext_t& context) {
  const auto pc = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  // A repeated string instruction is interrupted midway, so the access may be its own.
  if (start == 0 || use_of_memory(pc).kind == Trapped::Kind::copies_string ||
      use_of_memory(pc).kind == Trapped::Kind::fills_string)
    return {};
  Trapped use = use_of_memory(start);
  if (use.reads) {
    ucontext_t before{.uc_mcontext = context.uc_mcontext};
    before.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(start);
    use.flow = flow_of_load(before);
  }
  return use;
}

// A load may have replaced a register of its own address. It has then loaded one number.
AnyRange loaded_by(std::uintptr_t start, const ucontext_t& context, std::size_t size,
                   AnyAddress byte) {
  const AnyRange operand{AnyAddress(address_of_operand(start, context)), size};
  return operand.contains(byte) ? operand : AnyRange{byte - (byte.value() % size), size};
}

class PerfWatchpoints final : public Watchpoints {
 public:
  int set(std::span<const Watch> watches) override {
    for (Slot& slot : slots_) {
      if (std::ranges::find(watches, slot.watch) == watches.end() && slot.is_live.exchange(false))
        tell_all(slot, PERF_EVENT_IOC_DISABLE);
    }
    for (const Watch& watch : watches) {
      if (std::ranges::any_of(
              slots_, [&](const Slot& slot) { return slot.is_live && slot.watch == watch; }))
        continue;
      // The same few bytes tend to be watched at each step, and opening a watchpoint is slow.
      const auto cost = [&](const Slot& slot) {
        return slot.is_live ? 3 : slot.count == 0 ? 1 : slot.watch.address == watch.address ? 0 : 2;
      };
      Slot& vacant = *std::ranges::min_element(slots_, {}, cost);
      if (vacant.is_live) break;
      const bool is_open = cost(vacant) == 0;
      if (!is_open) close(vacant);
      vacant.watch = watch;
      vacant.ignored = 0;
      vacant.rests = false;
      vacant.value = value_at<std::uint8_t>(watch.bytes.begin.value());
      vacant.is_live = true;
      if (is_open) tell_all(vacant, PERF_EVENT_IOC_ENABLE);
      if (const int error = is_open ? 0 : open(vacant); error != 0) return close(vacant), error;
    }
    return 0;
  }

  void wake(bool of_kernels) override {
    for (Slot& slot : slots_) {
      if (slot.is_live && slot.watch.by_kernel == of_kernels && slot.rests.exchange(false))
        tell_all(slot, PERF_EVENT_IOC_ENABLE);
    }
  }

  [[nodiscard]] AnyRange first_watched_in(AnyRange range) const override {
    AnyRange first;
    for (const Slot& slot : slots_) {
      const AnyAddress byte(slot.watch.address);
      if (slot.is_live && slot.watch.state.load_matters() && range.contains(byte) &&
          (first.empty() || byte < first.begin))
        first = {byte, 1};
    }
    return first;
  }

  bool handle(const siginfo_t& info, const ucontext_t& context, Thread thread,
              std::optional<WatchHit>& hit) override {
    PerfSignal signal{};
    std::memcpy(&signal, &info.si_addr, sizeof signal);
    if (info.si_code != kTrapPerf || signal.data - kOurs >= slots_.size()) return false;
    if (thread == Thread::mapsan) return true;
    const Library code = library_holding(context.uc_mcontext.gregs[REG_RIP]);
    const bool by_kernel = thread == Thread::kernel || code == Library::device_image;
    const auto is_hit = [&](const Slot& each) {
      return each.is_live && each.watch.address == AnyAddress(signal.address).value();
    };
    // Both sides may watch one byte of a declare-target variable, and there is only one signal.
    auto* const own = std::ranges::find_if(slots_, [&](const Slot& each) {
      return is_hit(each) && each.watch.by_kernel == by_kernel;
    });
    const bool is_other_side = own == slots_.end();
    Slot& slot = is_other_side ? slots_[signal.data - kOurs] : *own;
    if (!is_hit(slot)) return true;
    // No host data lies there, so this is a routine such as memset, on a thread that works for a kernel.
    const bool is_only_devices =
        slot.watch.state.on_device() && slot.watch.address == slot.watch.bytes.begin.value();
    if (is_other_side && !is_only_devices) {
      if (!slot.rests.exchange(true)) tell_all(slot, PERF_EVENT_IOC_DISABLE);
      return true;
    }
    hit = signal.delivered_late != 0 || is_other_side ? WatchHit{slot.watch, {}, true}
                                                      : judge(slot, context, code);
    if (hit && hit->load != 0) return true;
    if (!hit || !slot.is_live.exchange(false)) return hit.reset(), true;
    hit->pc = context.uc_mcontext.gregs[REG_RIP];
    tell_all(slot, PERF_EVENT_IOC_DISABLE);
    for (Slot& other : slots_) {
      if (hit->may_have_reached(other.watch) && other.is_live.exchange(false))
        tell_all(other, PERF_EVENT_IOC_DISABLE);
    }
    return true;
  }

  void abandon() override {
    for (Slot& slot : slots_) {
      slot.is_live = false;
      for (const int descriptor : std::span(slot.descriptors).first(slot.count.exchange(0))) {
        std::uint64_t id = 0;
        if (ioctl(descriptor, PERF_EVENT_IOC_ID, &id) == 0) ::close(descriptor);
      }
    }
  }

 private:
  struct Slot {
    Watch watch;
    std::uint8_t value = 0;
    std::atomic<bool> is_live = false;
    std::atomic<bool> rests = false;
    std::atomic<int> ignored = 0;
    std::atomic<std::size_t> count = 0;
    std::array<int, 256> descriptors{};
  };

  // Nothing if the watch goes on.
  static std::optional<WatchHit> judge(Slot& slot, const ucontext_t& context, Library code) {
    using enum Access::Operation;
    const Watch& watch = slot.watch;
    if (watch.return_slot != 0 &&
        value_at<std::uintptr_t>(watch.return_slot) != watch.return_address)
      return WatchHit{watch, {}, true};
    const std::uintptr_t start = instruction_before(context.uc_mcontext.gregs[REG_RIP]);
    const Trapped use = use_by(start, context);
    const bool counts = is_programs_code(code) || watch.in_libraries;
    if (!watch.state.load_matters())
      return WatchHit{watch, counts ? std::optional(use.writes ? store : read) : std::nullopt};
    // A system call may have stored another value there.
    const bool has_changed = !use.writes && value_at<std::uint8_t>(watch.address) != slot.value;
    const bool may_have_stored = use.writes || has_changed || !use.reads;
    const std::uintptr_t copy_at =
        !may_have_stored && use.flow == Flow::copied ? store_of_load(start) : 0;
    if (copy_at != 0 && is_programs_code(code)) {
      if (++slot.ignored >= caps::kIgnoredWatchpointHits) return WatchHit{watch, {}, true};
      return WatchHit{watch, copy,  false,
                      0,     start, loaded_by(start, context, use.size, AnyAddress(watch.address))};
    }
    const bool is_used = counts && use.reads && !has_changed && !use.is_masked &&
                         (watch.state.is_unset() ? use.flow == Flow::computed_with
                                                 : use.lane == 0 || watch.in_libraries);
    if (is_used) return WatchHit{watch, watch.state.is_unset() ? compute : read, may_have_stored};
    if (may_have_stored || ++slot.ignored >= caps::kIgnoredWatchpointHits)
      return WatchHit{watch, {}, true};
    return {};
  }

  int open(Slot& slot) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.size = sizeof(PerfRequest);
    attributes.bp_type = HW_BREAKPOINT_RW;
    attributes.bp_addr = slot.watch.address;
    attributes.bp_len = HW_BREAKPOINT_LEN_1;
    attributes.sample_period = 1;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.inherit = 1;
    const PerfRequest request =
        with_signal(attributes, kOurs + static_cast<std::uint64_t>(&slot - slots_.data()));
    std::error_code error;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", error)) {
      if (slot.count == slot.descriptors.size()) return EMFILE;
      const long descriptor =
          syscall(SYS_perf_event_open, &request, std::stoi(thread.path().filename()), -1, -1,
                  PERF_FLAG_FD_CLOEXEC);
      if (descriptor < 0 && errno != ESRCH) return errno;
      if (descriptor < 0) continue;
      slot.descriptors[slot.count] = static_cast<int>(descriptor);
      ++slot.count;
    }
    return error.value();
  }

  static void tell_all(Slot& slot, unsigned long request) {
    for (const int descriptor : std::span(slot.descriptors).first(slot.count))
      ioctl(descriptor, request, 0);
  }

  static void close(Slot& slot) {
    slot.is_live = false;
    for (const int descriptor : std::span(slot.descriptors).first(slot.count.exchange(0))) {
      // The program may have closed it, and be using the number.
      if (ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0) == 0) ::close(descriptor);
    }
  }

  std::array<Slot, caps::kWatchpoints> slots_;
};

}  // namespace

Watchpoints* make_watchpoints() { return new PerfWatchpoints; }

}  // namespace mapsan
