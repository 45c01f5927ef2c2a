#include "checks/finding.h"

#include <algorithm>
#include <filesystem>
#include <utility>

namespace mapsan {
namespace {

// Whether a mistake of the first rule also shows as one of the second.
bool leads_to(const RuleName& cause, const RuleName& symptom) {
  using enum Rule;
  const auto is_among = [&](std::initializer_list<Rule> rules) {
    return std::ranges::any_of(rules, [&](Rule rule) { return symptom == rule; });
  };
  if (cause == stale_mapping || cause == pending_transfer || cause == use_after_free) return true;
  if (cause == section_out_of_bounds)
    return is_among({map_extension, padding_overlap, not_present, unmapped_pointer});
  if (cause == map_extension)
    return is_among({padding_overlap, not_present, unmapped_pointer, parent_mapped_twice});
  if (cause == address_mixup || cause == wrong_device || cause == padding_overlap ||
      cause == not_present || cause == unified_memory)
    return is_among({not_present, unmapped_pointer});
  return false;
}

// The compiler makes several items of one, such as a struct's own beside that of its member.
bool is_about_same_storage(const Finding& one, const Finding& other) {
  if (!one.has_name() || !other.has_name()) {
    return one.item.storage.overlaps(other.item.storage) ||
           (one.variable == other.variable && one.item.number == other.item.number);
  }
  const std::string path = one.object() + '.';
  const std::string other_path = other.object() + '.';
  return path.starts_with(other_path) || other_path.starts_with(path);
}

bool is_same_mistake(const Finding& one, const Finding& other) {
  const auto adds_nothing_to = [](const Finding& lesser, const Finding& greater) {
    // A routine has one finding, and no item.
    return leads_to(greater.rule, lesser.rule) || lesser.severity == Severity::note ||
           (lesser.variable.empty() && lesser.item.number == 0);
  };
  return (one.rule == other.rule || adds_nothing_to(one, other) || adds_nothing_to(other, one)) &&
         is_about_same_storage(one, other);
}

}  // namespace

void Finding::rename(std::string name) {
  if (!variable.empty() && variable != name) other_names.push_back(variable);
  variable = std::move(name);
}

std::string Finding::object() const {
  if (has_name()) return member_path(variable);
  return item.number > 0 ? variable + '#' + std::to_string(item.number) : variable;
}

bool Finding::is_ignored() const { return std::ranges::count(location.ignores, rule.text()) > 0; }

const Location& Finding::directive_or_line() const {
  const auto kernel = std::ranges::find(related, true, &Related::is_kernel);
  return kernel == related.end() ? location : kernel->location;
}

std::string Location::path() const {
  return (std::filesystem::path(directory) / file).lexically_normal();
}

Location at(const Site* site) {
  if (!site) return {};
  return {.file = site->file,
          .line = site->line,
          .column = site->column,
          .function = site->function,
          .calls = {site->pc}};
}

void Results::add(Finding finding) {
  const auto same = std::ranges::find_if(
      findings, [&](const Finding& other) { return is_same_mistake(other, finding); });
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
  } else if (finding.severity > same->severity) {
    *same = std::move(finding);
  }
}

}  // namespace mapsan
