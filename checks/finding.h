#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checks/rules.h"
#include "shadow/address.h"
#include "shadow/source.h"

namespace mapsan {

// Checks fill in what the compiler passed, and `calls`; the rest is looked up for the report.
struct Location {
  // As the compiler was given it: absolute, or relative to `directory`.
  std::string file;
  std::string directory;
  int line = 0;
  int column = 0;
  std::string function;
  std::string module;
  // From the start of `function` or, if that is unknown, of `module`.
  std::uint64_t offset = 0;
  std::string source;
  // In a directive: the list item that the finding is about, which may be on a later line.
  struct Mark {
    int line = 0;
    std::string source;
    // In bytes, from 0.
    std::size_t begin = 0;
    std::size_t size = 0;
  };
  std::optional<Mark> mark;
  // What tells the line from others like it. Those are directives of the same kind, or else equal lines.
  struct Rank {
    // How many the file has; 0 if that is not known.
    int alike = 0;
    // How many of them come earlier in the function, and how many of those have the very same text.
    int earlier = 0;
    int earlier_twins = 0;
  };
  Rank rank;
  // Where its function begins. Known only in the checked process.
  int function_line = 0;
  // The words of a mapsan-ignore comment for this line, in lower case.
  std::vector<std::string> ignores;
  // Return addresses, innermost first. The first in the program's own code is the location.
  std::vector<std::uintptr_t> calls;

  [[nodiscard]] std::string path() const;
};

Location at(const Site* site);

struct Related {
  std::string role;
  std::string message;
  Location location;
  // The finding is placed in the code of this kernel.
  bool is_kernel = false;
};

// One line of the picture of overlapping ranges. Offsets count from the lowest of them.
struct Bar {
  std::string label;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string caption;
};

constexpr int kNoDevice = -1;

// Only an open finding is printed, and can fail a run.
enum class Standing : std::uint8_t { open, known, suppressed };

// The map item that a finding is about. It tells arrays apart that have no names.
struct ListItem {
  // For a finding from a report that has no such numbers. There one finding stood for all members of a
  // struct, and for all arrays without a name.
  static constexpr int kNotRecorded = -1;

  // Its place in the directive, from 1 on; 0 if there is no item.
  int number = 0;
  // Known only in the checked process.
  HostRange storage;
};

struct Finding {
  RuleName rule;
  Severity severity = Severity::error;
  std::string message;
  std::string variable;
  // What an allocator calls the variable's storage, and the mapped struct of which it is a member.
  // Baselines and suppressions may have those names.
  std::vector<std::string> other_names;
  ListItem item;
  int device = kNoDevice;
  Location location;
  std::vector<Related> related;
  std::vector<Bar> bars;
  std::string fix;
  // Where the finding was noticed, unless the noticing thread has nothing to do with it.
  bool with_stack = true;
  // If there are any, the stack is made from these return addresses instead.
  std::vector<std::uintptr_t> stack_calls;
  std::vector<Location> stack;
  std::uint64_t count = 1;
  // Of the MPI processes that met it, in order.
  std::vector<int> ranks;
  Standing standing = Standing::open;

  // Gives it a more exact name, and keeps the present one among the others.
  void rename(std::string name);
  // False also for a stand-in such as "<allocated at a.c:3>", which several arrays may share.
  [[nodiscard]] bool has_name() const { return !variable.empty() && !variable.starts_with('<'); }
  // What tells its variable or member from the others of the directive, whatever the section.
  [[nodiscard]] std::string object() const;
  // Whether a comment on its line says so.
  [[nodiscard]] bool is_ignored() const;
  // The kernel's directive, for a finding in its code. Which of its lines a thread meets first is chance.
  [[nodiscard]] const Location& directive_or_line() const;
};

// Something that mapsan could not check, so that silence about it proves nothing.
struct Unchecked {
  std::string what;
  std::string why;
  std::uint64_t count = 1;
  // Set if a part of the run itself was missed. Caps and the limits of a device leave it unset.
  bool fails_strict = false;
  // Set if a rebuilt program has met a cap, so that not all of its accesses were checked.
  bool is_at_cap = false;
};

inline Unchecked missed_part_of_run(std::string what, std::string why) {
  return {.what = std::move(what), .why = std::move(why), .fails_strict = true};
}

inline Unchecked cap_reached(std::string what, std::string why) {
  return {.what = std::move(what), .why = std::move(why), .is_at_cap = true};
}

// What the checks have found for one event.
struct Results {
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;

  // Of the findings that describe one mistake, the first of the worst severity stays.
  void add(Finding finding);
  [[nodiscard]] bool empty() const { return findings.empty() && unchecked.empty(); }
};

}  // namespace mapsan
