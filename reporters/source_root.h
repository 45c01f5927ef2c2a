#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "checks/finding.h"
#include "options/options.h"

namespace mapsan {

// With symbolic links followed.
std::filesystem::path resolved(const std::filesystem::path& path);
// The Git repository that holds the path.
std::optional<std::filesystem::path> repository_of(std::filesystem::path path);
// --source-root, or else the repository of the working directory.
std::optional<std::filesystem::path> given_source_root(const Options& options);

// Shortens paths and the names of functions, for people to read.
class Shortener {
 public:
  explicit Shortener(const Options& options) : root_(given_source_root(options)) {}

  // Whether the file is the program's own, and not a library's.
  bool is_programs(const Location& location) {
    return location.line > 0 && file_of(location).is_programs;
  }
  void shorten(Location& location);
  // A finding that lies in a library gets one more related place: the program's own call.
  Finding shortened(Finding finding);

 private:
  struct File {
    std::string shown;
    bool is_programs;
  };
  const File& file_of(const Location& location);

  std::optional<std::filesystem::path> root_;
  std::map<std::string, File> files_;
};

// "solve<...>" for "solve<std::vector<double>>(int, char const*)".
std::string short_function(std::string_view function);

}  // namespace mapsan
