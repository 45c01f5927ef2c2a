#pragma once

#include <cstdint>
#include <span>

#include "interpose/llvm/abi.h"

namespace mapsan::llvm {

// Equal for two launches from the same `place` that decode to the same items, but for the values of
// scalars that no check reads. 0 if the items depend on memory too, or are very many.
std::uint64_t signature_of(std::span<const std::uintptr_t, 4> place, const MapArguments& arguments);

}  // namespace mapsan::llvm
