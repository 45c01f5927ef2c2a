#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "plugins/kernel_code.h"

namespace mapsan {

// Which declare-target variables a kernel may use: those that its code names, those that it is given, and
// those to which a pointer in device memory may lead. Not thread-safe.
class VariableUse {
 public:
  // With the contents that its device copy starts with.
  void add(HostRange variable);
  void remove(HostRange storage);
  // There may be variables that nothing lists.
  void expect_unlisted() { has_unlisted_ = true; }
  // Device memory now holds a pointer to this address.
  void point_to(HostAddress address) { take(address, pointed_to_); }

  [[nodiscard]] bool needs_code_of(const void* kernel) const {
    return !has_unlisted_ && !variables_.empty() && !kernels_.contains(kernel);
  }
  // `code` is empty if it could not be read.
  void add_kernel(const void* kernel, const std::optional<KernelCode>& code);
  // For a kernel that is about to run with these addresses. In ascending order; nothing if it may use any.
  std::optional<std::vector<HostRange>> of_kernel(const void* kernel,
                                                  std::span<const HostAddress> given);

  [[nodiscard]] bool may_name(const void* kernel, HostAddress variable) const;

 private:
  using Variables = absl::btree_map<HostAddress, std::size_t>;
  struct Kernel {
    // Empty if it may name any.
    std::optional<Variables> named;
    bool may_store_addresses = true;
  };

  // Adds the variables that have the address in them or at their end.
  void take(HostAddress address, Variables& into) const;
  // Adds the variables to which the base may belong. Returns whether it is at an end of one.
  bool take_base(HostAddress base, Variables& into) const;

  Variables variables_;
  Variables pointed_to_;
  // From the initial values of variables. They may lead to variables that are added later.
  std::vector<HostAddress> initial_pointers_;
  std::map<const void*, Kernel> kernels_;
  bool has_unlisted_ = false;
};

}  // namespace mapsan
