#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

namespace mapsan::cpu {

// What the interrupted instruction reads or writes; nothing if that is not one address.
std::optional<std::uintptr_t> operand_address(const mcontext_t& registers);

}  // namespace mapsan::cpu
