#pragma once

#include "interpose/gomp/calls.h"
#include "interpose/gomp/runtime.h"

// gfortran computes the size of some arrays wrongly. These give the items the size that the program means.
namespace mapsan::gomp {

// Before the items have names. It also marks pointers that are undefined or not associated.
void measure_arrays(GompRuntime& runtime, const Call& call, Construct& construct);
// The bounds of an item that comes with its descriptor.
std::optional<Layout> described_layout(const Item& item);
// After they have names: a section such as a(5:1) comes with a negative size.
void find_empty_sections(const GompRuntime& runtime, Construct& construct);

}  // namespace mapsan::gomp
