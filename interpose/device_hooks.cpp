#include "interpose/device_hooks.h"

#include <algorithm>

#include "interpose/hook.h"
#include "interpose/redirects.h"
#include "interpose/session.h"

namespace mapsan {
namespace {

class DeviceHooks final : public DriverObserver {
 public:
  std::optional<Launch> launch() override {
    const ConstructRun* run = inside_hook ? current_run : nullptr;
    if (!run || run->plan.construct.kind != ConstructKind::kernel || run->kernel_ended) return {};
    const Construct& construct = run->plan.construct;
    const auto passed =
        std::ranges::count_if(construct.items, [](const Item& item) { return item.parameter; });
    return Launch{construct.leading_parameters + static_cast<std::size_t>(passed), construct.device,
                  run->can_compare || Session::running()->options.transfers};
  }

  void kernel_starts(const void* code) override {
    // The runtime may just have loaded the kernel's image.
    if (pages::are_in_use()) follow_transfers();
    emit(event::KernelStarts{*current_run, code});
    // The kernel is the program's code, and may run the program's tasks while it waits for its own.
    inside_hook = !current_run->runs_here;
  }

  void kernel_ends() override {
    inside_hook = true;
    emit(event::KernelEnds{*current_run});
  }

  void driver_did(const DriverEvent& call) override {
    ConstructRun* run = inside_hook ? current_run : nullptr;
    const bool by_routine = inside_hook && !run;
    if (!by_routine || call.kind == DriverEvent::Kind::synchronised)
      emit(event::DriverCalled{call, run});
  }

  void driver_unseen(const char* why) override {
    Session::running()->leave_unchecked(
        {"the driver's own allocations, copies and launches, and kernels that die", why});
  }

 private:
  static void emit(const Event& event) {
    const HookScope scope;
    Session::running()->emit(event);
  }
};

}  // namespace

DriverObserver& device_hooks() {
  // Never destroyed: kernels may run from static destructors.
  static auto* const kHooks = new DeviceHooks;
  return *kHooks;
}

}  // namespace mapsan
