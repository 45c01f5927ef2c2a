#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mapsan {

// The user's compiler, or a wrapper of one.
struct Compiler {
  enum class Family : std::uint8_t { gcc, clang, flang };

  // Nothing if it is none that mapsan knows.
  static std::optional<Compiler> identify(const std::string& command);

  // What a shell command prints, or nothing if it fails. It finds the compiler in $MAPSAN_COMPILER.
  [[nodiscard]] std::optional<std::string> output_of(const std::string& shell_command) const;

  std::string command;
  Family family = Family::gcc;
  bool is_fortran = false;
  // 0 if the command cannot be run.
  int version = 0;
};

// One of the files in lib/mapsan.
std::string own_file(std::string_view name);

}  // namespace mapsan
