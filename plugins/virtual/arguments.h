#pragma once

#include <span>
#include <vector>

#include "plugins/gomp_arguments.h"
#include "plugins/virtual/device.h"

// What the virtual device makes of the arguments that GCC passes to libgomp.
namespace mapsan::gomp {

// The pointers whose device copies the construct sets.
std::vector<PointerItem> pointer_items(const Construct& construct, const MapArguments& arguments);

// Completes the kernel's arguments in `made`, whose mapped addresses the device has already replaced.
// `pointers` is room for a pointer for each item.
void prepare_arguments(const VirtualDevice& device, const MapArguments& given,
                       const MapArguments& made, std::span<void*> pointers);

// Looks up the pointers that are in no clause, as NVIDIA's compiler does. A program that relies on that can
// then be checked to its end.
void translate_held_pointers(const VirtualDevice& device, const Construct& construct,
                             const MapArguments& made, std::span<void*> pointers);

}  // namespace mapsan::gomp
