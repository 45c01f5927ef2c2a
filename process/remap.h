#pragma once

#include <cstddef>
#include <cstdint>

namespace mapsan {

// Moves all of these pages to other addresses, or none of them. The old addresses stay mapped, so that no other
// thread can be given them meanwhile. No other thread may split their memory mappings. Safe in a signal handler.
bool remap_pages(std::uintptr_t from, std::uintptr_t to, std::size_t size);

}  // namespace mapsan
