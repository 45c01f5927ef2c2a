#include "reporters/source_root.h"

#include <algorithm>

#include "process/locate.h"

namespace mapsan {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path.lexically_normal() : real;
}

std::optional<fs::path> repository_of(fs::path path) {
  std::error_code unreadable;
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (fs::exists(path / ".git", unreadable)) return path;
  }
  return {};
}

std::optional<fs::path> given_source_root(const Options& options) {
  if (!options.source_root.empty()) return resolved(expand_path(options.source_root));
  return repository_of(resolved(expand_path(".")));
}

std::string short_function(std::string_view function) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    if (function.substr(at).starts_with(kAnonymous)) at += kAnonymous.size();
    if (at == function.size()) break;
    const char each = function[at];
    if (depth == 0 && name.ends_with("operator")) {
      const std::size_t end = std::min(function.find('(', at + 1), function.size());
      name += function.substr(at, end - at);
      at = end - 1;
    } else if (each == '<' || each == '(') {
      if (depth++ == 0 && each == '<') name += "<...>";
    } else if (depth > 0) {
      depth -= each == '>' || each == ')' ? 1 : 0;
    } else {
      name += each;
    }
  }
  return name;
}

// Without a root, a file's own repository stands in for it, and then the working directory.
const Shortener::File& Shortener::file_of(const Location& location) {
  const auto [known, is_new] = files_.try_emplace(location.path(), File{location.file, false});
  if (!is_new) return known->second;
  const fs::path path = resolved(location.path());
  const std::optional<fs::path> root = root_ ? root_ : repository_of(path);
  const fs::path relative = path.lexically_relative(root.value_or(resolved(expand_path("."))));
  if (!relative.empty() && *relative.begin() != "..") known->second = {relative.string(), true};
  // What the compiler was given by a relative path is part of the program.
  known->second.is_programs |= !fs::path(location.file).is_absolute();
  return known->second;
}

void Shortener::shorten(Location& location) {
  location.function = short_function(location.function);
  if (location.line == 0 || location.file.empty()) return;
  location.file = file_of(location).shown;
  location.directory.clear();
}

Finding Shortener::shortened(Finding finding) {
  const auto own =
      std::ranges::find_if(finding.stack, [&](const Location& each) { return is_programs(each); });
  if (!is_programs(finding.location) && own != finding.stack.end()) {
    finding.related.insert(finding.related.begin(),
                           {"called here", "the program calls that library here", *own});
    finding.stack.erase(finding.stack.begin(), own);
  }
  shorten(finding.location);
  for (Related& related : finding.related) shorten(related.location);
  if (!std::ranges::all_of(finding.stack, in_system_header))
    std::erase_if(finding.stack, in_system_header);
  // A compiler makes several functions of each parallel region.
  const auto is_made_up = [](const Location& frame) {
    return frame.function.starts_with("__omp_offloading_") ||
           frame.function.find(".omp_outlined") != std::string::npos ||
           frame.function.find("._omp_fn.") != std::string::npos;
  };
  const auto repeats =
      std::ranges::unique(finding.stack, [&](const Location& one, const Location& other) {
        return is_made_up(one) && is_made_up(other) && one.line > 0 && one.file == other.file;
      });
  finding.stack.erase(repeats.begin(), repeats.end());
  for (Location& frame : finding.stack) {
    if (frame.line > 0 && frame.function.starts_with("__omp_offloading_"))
      frame.function = "the kernel";
    if (frame.line > 0)
      frame.function =
          frame.function.substr(0, std::min(frame.function.find(" [clone .omp_outlined"),
                                            frame.function.find(".omp_outlined")));
    shorten(frame);
  }
  return finding;
}

}  // namespace mapsan
