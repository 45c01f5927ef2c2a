#include "process/directives.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <map>
#include <set>

namespace mapsan {
namespace {

void erase_all(std::string& text, std::initializer_list<const char*> parts) {
  for (const char* part : parts) boost::algorithm::ierase_all(text, part, std::locale::classic());
}

}  // namespace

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

std::vector<DataItem> data_items(std::string directive) {
  static const std::map<std::string_view, DataItem> kClauses = {{"copy", {"", true, true}},
                                                                {"copyin", {"", true, false}},
                                                                {"copyout", {"", false, true}},
                                                                {"create", {"", false, false}},
                                                                {"delete", {"", false, false}},
                                                                {"present", {"", {}, false}},
                                                                {"device", {"", true, false}},
                                                                {"self", {"", false, true}},
                                                                {"host", {"", false, true}},
                                                                {"to", {"", true, false}},
                                                                {"from", {"", false, true}},
                                                                {"use_device", {}},
                                                                {"map", {}}};
  erase_all(directive, {"!$acc", "!$omp", "&"});
  std::vector<DataItem> items;
  for (const ClauseReader::Item& item : ClauseReader().read(directive)) {
    const auto clause = kClauses.find(boost::to_lower_copy(item.clause, std::locale::classic()));
    if (clause == kClauses.end()) continue;
    items.push_back(clause->second);
    items.back().text = item.text;
    erase_all(items.back().text, {" ", "\t"});
  }
  return items;
}

void drop_parent_types(Name& name, std::string_view text) {
  const auto shorten = [&](std::string& path) {
    if (!mentions(text, last_identifier(path))) return;
    for (std::size_t at = path.find('%'), next = 0;
         at != std::string::npos && (next = path.find('%', at + 1)) != std::string::npos;) {
      const std::string part = path.substr(at + 1, next - at - 1);
      const bool is_parent =
          !part.ends_with(')') && !mentions(text, part) && mentions(text, root_variable(path));
      is_parent ? void(path.erase(at, next - at)) : void(at = next);
    }
  };
  shorten(name.expression);
  if (name.layout) shorten(name.layout->variable);
}

std::string only_single_element(std::string_view directive) {
  std::vector<std::string_view> found;
  for (const ClauseReader::Item& item : ClauseReader().read(directive)) {
    if (item.text.ends_with(']') && item.text.find(':') == std::string_view::npos)
      found.push_back(item.text);
  }
  return found.size() == 1 ? std::string(found.front()) : "";
}

std::string item_as_written(std::string directive, std::string_view variable) {
  erase_all(directive, {"!$acc", "!$omp", " ", "\t", "\\", "&"});
  std::set<std::string_view> found;
  for (const ClauseReader::Item& item : ClauseReader().read(directive)) {
    if (boost::algorithm::iequals(member_path(item.text), member_path(variable),
                                  std::locale::classic()))
      found.insert(item.text);
  }
  return found.size() == 1 ? std::string(*found.begin()) : "";
}

}  // namespace mapsan
