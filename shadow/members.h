#pragma once

#include <cstdint>

#include "shadow/construct.h"

namespace mapsan {

// What an item maps of a struct, which decides whether the other members may be mapped later.
struct Members {
  enum class Kind : std::uint8_t {
    none,
    // Pointers and descriptors that the same construct attaches.
    pointers,
    // Only members as wide as a pointer: their type decides.
    pointer_sized,
    data,
  };

  // The member that decided the kind, from `pointer_sized` on.
  const Name* name = nullptr;
  Kind kind = Kind::none;
  bool implicit = false;
};

// `item` is one of `construct.items`.
Members members_of(const Item& item, const Construct& construct);

}  // namespace mapsan
