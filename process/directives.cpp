#include "process/directives.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <fstream>
#include <set>
#include <utility>

#include "shadow/caps.h"
#include "shadow/source.h"

namespace mapsan {
namespace {

void normalise(std::string& text) {
  boost::algorithm::to_lower(text, std::locale::classic());
  std::erase_if(text, [](char each) { return each == ' ' || each == '\t'; });
}

}  // namespace

bool device_is_called_host(std::string directive) {
  normalise(directive);
  constexpr std::string_view kClause = "device(";
  const std::size_t clause = directive.find(kClause);
  if (clause == std::string::npos) return false;
  const std::size_t begin = clause + kClause.size();
  const std::size_t end = directive.find_first_of("()?", begin);
  if (end == std::string::npos || directive[end] == '?') return false;
  const std::string name = '_' + directive.substr(begin, end - begin);
  return name.find("_host") != std::string::npos || name.find("_initial") != std::string::npos ||
         directive.find("device(omp_get_num_devices())") == clause;
}

std::vector<ClauseReader::Item> ClauseReader::read(std::string_view line) {
  constexpr std::string_view kAround = " \t\\&";
  std::vector<Item> items;
  std::size_t begin = 0;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    const char each = at < line.size() ? line[at] : ',';
    if (depth_ == 0 && each == '(')
      clause_ = last_identifier(line.substr(0, line.substr(0, at).find_last_not_of(kAround) + 1));
    if (depth_ == 1 && (each == ',' || each == ')')) {
      const std::string_view text = line.substr(begin, at - begin);
      if (const std::size_t first = text.find_first_not_of(kAround);
          first != std::string_view::npos)
        items.push_back({clause_, text.substr(first, text.find_last_not_of(kAround) + 1 - first)});
    }
    depth_ += each == '(' || each == '[' ? 1 : each == ')' || each == ']' ? -1 : 0;
    if (depth_ == 1 && (each == '(' || each == ',' || each == ':' || each == '&')) begin = at + 1;
  }
  return items;
}

std::string item_as_written(std::string directive, std::string_view variable) {
  for (const char* continued : {"!$acc", "!$omp", " ", "\t", "\\", "&"})
    boost::algorithm::ierase_all(directive, continued, std::locale::classic());
  std::set<std::string_view> found;
  for (const ClauseReader::Item& item : ClauseReader().read(directive)) {
    if (boost::algorithm::iequals(member_path(item.text), member_path(variable),
                                  std::locale::classic()))
      found.insert(item.text);
  }
  return found.size() == 1 ? std::string(*found.begin()) : "";
}

std::vector<WholeVariable> whole_variables_of_update(std::string directive) {
  normalise(directive);
  boost::algorithm::erase_all(directive, "!$acc");
  std::erase_if(directive, [](char each) { return each == '&' || each == '\\'; });
  std::vector<WholeVariable> found;
  for (const auto& [clause, text] : ClauseReader().read(directive)) {
    const bool sends = clause.ends_with("device");
    if ((sends || clause.ends_with("self") || clause.ends_with("host")) &&
        std::ranges::all_of(text, in_identifier))
      found.push_back({std::string(text), sends});
  }
  return found;
}

std::optional<bool> kernel_has_atomics(const std::filesystem::path& path, int line) {
  std::error_code missing;
  if (line == 0 || !std::filesystem::is_regular_file(path, missing)) return {};
  std::ifstream file(path);
  int number = 0;
  for (std::string text; std::getline(file, text);) {
    if (++number <= line) continue;
    normalise(text);
    const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    if (has("atomic") || has("critical") || has("__sync_")) return true;
    if (has("omptarget") || has("accparallel") || has("acckernels") || has("accserial")) break;
  }
  return false;
}

bool file_requires_shared_memory(const std::filesystem::path& path, int depth) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::ifstream file(path);
  int conditions = 0;
  bool has_condition = false;
  for (std::string line; std::getline(file, line);) {
    const std::string written = line;
    normalise(line);
    if (line.starts_with("#include\"") && conditions == 0 && depth < caps::kDeepestInclude) {
      const std::size_t begin = written.find('"') + 1;
      const std::string name = written.substr(begin, written.find('"', begin) - begin);
      if (file_requires_shared_memory(path.parent_path() / name, depth + 1)) return true;
    }
    // The first condition of a header usually guards against a second inclusion.
    if (depth > 0 && line.starts_with("#ifndef") && !std::exchange(has_condition, true)) continue;
    if (line.starts_with("#if")) ++conditions, has_condition = true;
    if (line.starts_with("#endif")) --conditions;
    if (conditions == 0 &&
        (line.starts_with("#pragmaomprequires") || line.starts_with("!$omprequires")) &&
        (line.find("unified_shared_memory") != std::string::npos ||
         line.find("self_maps") != std::string::npos)) {
      return true;
    }
  }
  return false;
}

}  // namespace mapsan
