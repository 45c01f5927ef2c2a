#include "process/directives.h"

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <set>

#include "shadow/source.h"

namespace mapsan {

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

}  // namespace mapsan
