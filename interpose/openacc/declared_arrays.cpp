#include "interpose/openacc/declared_arrays.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "interpose/gomp/descriptor.h"
#include "interpose/gomp/virtual_calls.h"
#include "interpose/hook.h"
#include "interpose/openacc/directives.h"

namespace mapsan::openacc {
namespace {

using gomp::Kind;

struct Array {
  HostRange descriptor;
  HostRange storage;
};

bool names(const gomp::Call& call, HostRange storage) {
  return std::ranges::any_of(std::span(call.arguments.addresses, call.arguments.count),
                             [&](void* address) { return storage.contains(HostAddress(address)); });
}

std::vector<Array> needed_arrays(gomp::GompRuntime& runtime, const gomp::Call& call) {
  const HookScope scope;
  VirtualDevices& devices = *runtime.virtual_devices();
  const std::vector<HostRange> descriptors = runtime.declared_allocatables();
  if (descriptors.empty()) return {};
  // Another thread's kernel would have the device's descriptors in their places.
  const VirtualDevices::Exclusion exclusion = gomp::wait_for_other_constructs(devices);
  std::vector<Array> arrays;
  for (const HostRange descriptor : descriptors) {
    const std::optional<gomp::Descriptor> array = gomp::Descriptor::in(descriptor);
    const HostRange storage =
        array && array->data ? array->storage().value_or(HostRange()) : HostRange();
    if (storage.empty()) continue;
    const VirtualDevices::Found found = devices.find(call.device, storage);
    const HostRange mapped = found.mapped;
    if (mapped.begin == storage.begin && mapped != storage && found.is_by_allocation) {
      // An assignment has allocated it anew, in the same place.
      StorageRelease release{mapped, "realloc", {call.pc}};
      runtime.session().emit(event::StorageReleased{release});
    } else if (!mapped.empty()) {
      continue;
    }
    if (names(call, storage) || (call.kernel && gomp::kernel_may_use(devices, call, descriptor)))
      arrays.push_back({descriptor, storage});
  }
  return arrays;
}

}  // namespace

void map_declared_arrays(gomp::GompRuntime& runtime, const gomp::Call& call) {
  if (!runtime.is_virtual(call.device)) return;
  for (const auto& [descriptor, storage] : needed_arrays(runtime, call)) {
    std::array addresses = {storage.begin.pointer(), descriptor.begin.pointer(),
                            descriptor.begin.pointer()};
    std::array<std::size_t, 3> sizes = {storage.size, descriptor.size, 0};
    std::array kinds = {static_cast<std::uint16_t>(Kind::alloc),
                        static_cast<std::uint16_t>(Kind::descriptor),
                        static_cast<std::uint16_t>(Kind::pointer)};
    // What the plugin has told is about the directive itself, and so is the site at its own address.
    const ItemNames names = std::exchange(rebuilt::this_thread.item_names, {});
    const DirectiveNotes notes =
        std::exchange(rebuilt::this_thread.directive_notes, DirectiveNotes(""));
    gomp::check({.kind = ConstructKind::enter_data,
                 .pc = call.pc - 1,
                 .caller_stack = call.caller_stack,
                 .device = call.device,
                 .arguments = {kinds.size(), addresses.data(), sizes.data(), kinds.data()},
                 .forward = forward_data,
                 .language = Language::openacc,
                 .is_for_allocation = true});
    rebuilt::this_thread.item_names = names;
    rebuilt::this_thread.directive_notes = notes;
  }
}

}  // namespace mapsan::openacc
