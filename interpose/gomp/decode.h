#pragma once

#include "interpose/gomp/abi.h"
#include "shadow/construct.h"
#include "shadow/traits.h"

namespace mapsan::gomp {

// Appends the items, without names. Returns false if there is a kind that mapsan does not know.
bool decode(const Traits& traits, const MapArguments& arguments, Construct& construct);

}  // namespace mapsan::gomp
