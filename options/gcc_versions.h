#pragma once

// The versions of GCC whose code mapsan understands. `mapsan flags` and the hooks refuse all others.
namespace mapsan {

constexpr int kOldestGcc = 11;
constexpr int kNewestGcc = 17;

}  // namespace mapsan
