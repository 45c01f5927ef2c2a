#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace mapsan {

enum class Level : std::uint8_t { map, data, access };
constexpr std::array<std::string_view, 3> kLevelNames = {"map", "data", "access"};

enum class Severity : std::uint8_t { note, warning, error };
constexpr std::array<std::string_view, 3> kSeverityNames = {"note", "warning", "error"};

constexpr std::string_view name_of(Level level) { return kLevelNames[static_cast<int>(level)]; }
constexpr std::string_view name_of(Severity severity) {
  return kSeverityNames[static_cast<int>(severity)];
}

struct Rule {
  std::string_view name;
  Level level;
  std::string_view severities;
  std::string_view summary;
  std::string_view explanation;
  std::string_view wrong;
  std::string_view right;
};

std::span<const Rule> all_rules();
const Rule* find_rule(std::string_view name);

}  // namespace mapsan
