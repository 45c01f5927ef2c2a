#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "shadow/address.h"

namespace mapsan {

// What the machine code of a kernel, with all functions that it calls, says of the static storage that it uses.
struct KernelCode {
  // It loads or stores exactly there.
  std::vector<HostAddress> used;
  // It computes addresses from these, which the compiler may have shifted by a constant part of a subscript.
  std::vector<HostAddress> bases;
  // It may leave an address in memory, where a later kernel would find it.
  bool may_store_addresses = false;
  // It has atomic instructions, or calls the runtime for an atomic construct, a critical construct or a lock.
  bool has_atomics = false;
  // It has a function that may read the program's arrays and calls none of mapsan's checks.
  bool has_unchecked_reads = false;
};

// The declare-target variables that a kernel may use, each as a whole and in ascending order. Nothing if it may
// use any.
using UsedVariables = std::optional<std::span<const HostRange>>;

// What a function that rebuilt code calls for mapsan's sake does with the program's memory.
enum class Support : std::uint8_t { is_none, only_checks, may_copy };
using SupportAt = std::function<Support(std::uintptr_t function)>;

}  // namespace mapsan
