#pragma once

#include <span>
#include <string>
#include <string_view>

#include "checks/finding.h"

// Reads the text of C and C++ statements, which serves only to word a finding.
namespace mapsan {

// The call at a place in the source. Each answer is empty if the text does not show it.
class CallText {
 public:
  explicit CallText(const Location& place);

  // "rows[i]" for "rows[i].resize(n)".
  [[nodiscard]] std::string object() const;
  // "u" for "u = make(n)", "Field u(n)" and "Grid() : u(make(n))". `callee` is the name of what is called.
  [[nodiscard]] std::string target(std::string_view callee) const;
  // "u" for the first argument of "send(u.data(), n)", counted from 0.
  [[nodiscard]] std::string argument(std::size_t index) const;
  // Whether the call is the declaration of this variable, as "Grid old(n)" is.
  [[nodiscard]] bool is_declared(std::string_view variable) const;
  // Whether the statement is a return.
  [[nodiscard]] bool is_returned() const;

 private:
  // The statement, with any that follow on its last lines, and without spaces around operators.
  std::string text_;
  // Where the name of what is called begins and ends.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

// Whether a line from `place` to the end of its function returns the variable or a cast of it. If the function
// returns a pointer, an address that the variable leads to counts too.
bool is_returned_later(const Location& place, std::string_view variable, bool returns_pointer);

}  // namespace mapsan
