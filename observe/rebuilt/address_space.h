#pragma once

#include <cstddef>
#include <stdexcept>

#include "shadow/word_state.h"

namespace mapsan::rebuilt {

// The system does not let the exact check start. The text is for the user.
struct CannotCheck : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Why a program that is not rebuilt cannot have level access then.
constexpr const char* kAddressesAreRefused =
    "level access reserves 47 TiB of addresses, of which it uses few, and the system refuses them; "
    "lift "
    "the limit with `ulimit -v unlimited`, or set vm.overcommit_memory to 0";

// Zeros that take no memory until they are written. Throws CannotCheck.
void* reserve(std::size_t size);
// The same where nothing can be thrown: it says why, and ends the process. Safe in a signal handler.
void* reserve_or_end(std::size_t size);
// The whole pages in the range become zeros again, and take no memory.
void give_back(AnyRange range);

}  // namespace mapsan::rebuilt
