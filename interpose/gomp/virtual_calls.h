#pragma once

#include <memory>

#include "interpose/gomp/calls.h"
#include "plugins/virtual_devices.h"

// Forwards libgomp's calls to the virtual devices, and has libgomp run their kernels.
namespace mapsan::gomp {

// These two are for a construct that needs no waiting, while its run is the current one.
void forward_to_virtual(VirtualDevices& devices, const Call& call, const Construct& construct);
std::unique_ptr<VirtualDevices::Region> begin_virtual_region(VirtualDevices& devices,
                                                             const Call& call,
                                                             const Construct& construct);

VirtualDevices::Exclusion wait_for_other_constructs(VirtualDevices& devices);

bool other_threads_may_run(const Call& call);

// The finding has been reported by now.
[[noreturn]] void end_program_as_on_gpu();
[[noreturn]] void refuse_unknown_item();
// True also if the code of the kernel cannot be read.
bool kernel_may_use(VirtualDevices& devices, const Call& call, HostRange variable);

}  // namespace mapsan::gomp
