#include "interpose/gomp/virtual_calls.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "compiler/interface.h"
#include "compiler/parallelism.h"
#include "engine/support.h"
#include "interpose/device_hooks.h"
#include "interpose/hook.h"
#include "interpose/host_threads.h"
#include "interpose/next.h"
#include "interpose/redirects.h"
#include "interpose/session.h"
#include "observe/rebuilt/rebuilt_modules.h"
#include "reporters/files.h"
#include "shadow/caps.h"

namespace mapsan::gomp {
namespace {

class KernelOnHost final : public VirtualDevices::Kernel {
 public:
  KernelOnHost(const Call& call, int device) : call_(call), device_(device) {}

  [[nodiscard]] bool has_private_data() const override { return call_.is_launched; }
  [[nodiscard]] const void* code() const override {
    return reinterpret_cast<const void*>(call_.kernel);
  }
  [[nodiscard]] std::optional<KernelCode> read_code() const override {
    const HookScope scope;
    return Session::running()->plugins->cpu_plugin()->read_kernel(
        code(), support_by_name(Session::running()->symbols));
  }

  void hold_host_threads() override {
    const HookScope scope;
    follow_waits();
    if (host_threads::hold_others()) return;
    Session::running()->leave_unchecked(missed_part_of_run(
        "what other host threads do with declare target variables while a kernel runs",
        "one of them was still running after " + caps::duration(caps::kWaitForHostThreads) +
            ", and the virtual device has its own values in their place during a kernel, which "
            "that thread would read and write"));
  }
  void release_host_threads() override { host_threads::release_others(); }

  void starts(UsedVariables variables) override {
    const HookScope scope;
    Session::running()->emit(event::KernelStarts{*current_run, code(), variables});
  }

  void run(const MapArguments& on_device) override {
    inside_hook = false;
    set_kernel_device(device_);
    if (call_.is_launched || call_.language == Language::openacc) {
      call_.kernel(static_cast<void*>(on_device.addresses));
    } else {
      launch_(kHostDevice, call_.kernel, on_device.count, on_device.addresses, on_device.sizes,
              on_device.kinds, 0, nullptr, call_.launch);
    }
    set_kernel_device(kNoKernel);
    inside_hook = true;
  }

  void ends() override { device_hooks().kernel_ends(); }

 private:
  static LaunchKernel launch_routine() {
    static const auto kLaunch = reinterpret_cast<LaunchKernel>(next_definition("GOMP_target_ext"));
    return kLaunch;
  }

  const Call& call_;
  int device_;
  // It is looked up before the device closes any page.
  LaunchKernel launch_ = launch_routine();
};

}  // namespace

void forward_to_virtual(VirtualDevices& devices, const Call& call, const Construct& construct) {
  const VirtualDevices::Request request{construct, call.arguments};
  if (construct.kind == ConstructKind::kernel) {
    KernelOnHost kernel(call, construct.device);
    if (!devices.run_kernel(request, kernel)) end_program_as_on_gpu();
  } else if (!devices.move_data(request)) {
    end_program_as_on_gpu();
  }
}

std::unique_ptr<VirtualDevices::Region> begin_virtual_region(VirtualDevices& devices,
                                                             const Call& call,
                                                             const Construct& construct) {
  auto region = devices.begin_region({construct, call.arguments});
  if (!region) end_program_as_on_gpu();
  return region;
}

VirtualDevices::Exclusion wait_for_other_constructs(VirtualDevices& devices) {
  const host_threads::Waiting waiting;
  return devices.exclude_other_constructs();
}

bool kernel_may_use(VirtualDevices& devices, const Call& call, HostRange variable) {
  return devices.may_use(KernelOnHost(call, call.device), variable);
}

bool other_threads_may_run(const Call& call) {
  static const auto kInParallel = reinterpret_cast<int (*)()>(next_definition("omp_in_parallel"));
  return !program_is_plain || call.is_deferred_in_team || kInParallel() != 0;
}

void end_program_as_on_gpu() {
  write_text("",
             "mapsan: libgomp ends the program at this construct on a GPU, and so does the "
             "virtual device\n");
  std::exit(EXIT_FAILURE);
}

void refuse_unknown_item() {
  write_text("",
             "mapsan: the virtual device cannot carry out a kind of map item that this program "
             "has; check it with --device=none\n");
  std::exit(kUsageExitCode);
}

}  // namespace mapsan::gomp
