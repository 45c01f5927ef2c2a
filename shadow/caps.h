#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

// The constants of the table in caps.inc, and the ways to write them in a message.
namespace mapsan::caps {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MAPSAN_CAP_GROUP(title)
#define MAPSAN_CAP(name, Type, value, write, what, reason, loss) inline constexpr Type name{value};
#include "shadow/caps.inc"
#undef MAPSAN_CAP
#undef MAPSAN_CAP_GROUP
// NOLINTEND(bugprone-macro-parentheses)

// As "4,096".
inline std::string number(std::uint64_t value) {
  std::string text = std::to_string(value);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

// As "16 MiB" or "1,024 bytes".
inline std::string bytes(std::uint64_t value) {
  constexpr std::uint64_t kKiB = 1024;
  constexpr std::uint64_t kMiB = kKiB * kKiB;
  constexpr std::uint64_t kGiB = kMiB * kKiB;
  if (value <= kKiB || value % kKiB != 0) return number(value) + " bytes";
  if (value % kMiB != 0) return number(value / kKiB) + " KiB";
  return value % kGiB != 0 ? number(value / kMiB) + " MiB" : number(value / kGiB) + " GiB";
}

inline std::string duration(std::chrono::seconds value) { return number(value.count()) + " s"; }
inline std::string duration(std::chrono::milliseconds value) {
  return number(value.count()) + " ms";
}

}  // namespace mapsan::caps
