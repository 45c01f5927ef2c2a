#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "checks/finding.h"

// What a finding is known by when lines have moved, and in another build or checkout.
namespace mapsan {

// The rule, the severity, the variable, and the file name and function of the place.
std::string rough_identity(const Finding& finding, const Location& place);
// What tells it from the findings about other members of that variable, or about other items without a
// name. Empty for a plain variable.
std::string member_or_item(const Finding& finding);
// Without white space.
std::string line_text(std::string_view source);
// If the line is a directive's: the words before the clauses, such as "targetenterdata". Those stay the
// same when items are added, removed or reordered.
std::optional<std::string> directive_name(std::string_view source);
// A hash of the first three, for the finding's kernel or else its line, in 16 hexadecimal digits.
std::string fingerprint(const Finding& finding);
// A hash of the line's text alone, in 6 digits. It differs between equal lines of one function.
std::string line_mark(const Location& place);

}  // namespace mapsan
