#pragma once

#include <cstdint>
#include <string_view>

#include "shadow/address.h"
#include "shadow/source.h"

namespace mapsan {

// For memory of a device whose number is not known.
constexpr int kSomeDevice = -2;

// The object that an address lies in, on whichever side.
struct Memory {
  enum class Kind : std::uint8_t {
    unknown,
    // On the host.
    heap,
    pages,
    global,
    stack,
    // On `device`.
    allocation,
    device_copy,
    kernel_heap,
    device_global,
    freed,
    // On both sides.
    pinned,
    shared,
  };

  Kind kind = Kind::unknown;
  // On the CPU device and under unified addressing, device addresses are host addresses too.
  HostRange range;
  int device = kSomeDevice;
  std::string_view name;
  // For a heap block, `made_at` stands in for the site.
  const Site* made = nullptr;
  std::uintptr_t made_at = 0;
  const Site* freed = nullptr;

  [[nodiscard]] bool known() const { return kind != Kind::unknown; }
  [[nodiscard]] bool on_host() const { return kind >= Kind::heap && kind <= Kind::stack; }
  [[nodiscard]] bool on_device() const { return kind >= Kind::allocation && kind < Kind::freed; }
  [[nodiscard]] bool on_other_device(int number) const {
    return on_device() && device != number && device != kSomeDevice;
  }
};

}  // namespace mapsan
