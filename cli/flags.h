#pragma once

#include <span>
#include <string>

namespace mapsan {

// For `mapsan flags`, whose arguments these are: what a compiler needs, on compile and link lines alike, so
// that a program can be checked without a GPU. Throws UsageError.
std::string flags_for(std::span<const std::string> arguments);

}  // namespace mapsan
