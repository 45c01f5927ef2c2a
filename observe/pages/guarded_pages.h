#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "observe/traps.h"
#include "process/own_memory.h"

namespace mapsan {

// Which pages of the guarded arrays are closed. The calls are made one at a time, and all but those of
// the first group are safe in a signal handler.
//
// An array's own pages hold nothing else, so only a system call that is given the array can meet them,
// and the hooks lend it first. Its shared pages, on the stack or at the ends of a global, hold anything.
class GuardedPages {
 public:
  struct Array {
    Guard guard;
    HostRange pages;
    // For each page, how many more accesses may be stepped through. At 0 it is no longer guarded.
    std::vector<std::uint16_t> steps_left;
    int array_steps_left = 0;
    // Its own pages are not all closed that should be.
    bool is_open = true;
    // For each page, whether it had marks when the pages were last closed.
    std::vector<bool> had_marks;

    [[nodiscard]] std::size_t index_of(HostAddress address) const {
      return (address - pages.begin) / kPageSize;
    }
    std::uint16_t& steps_of(HostAddress address) { return steps_left[index_of(address)]; }
    [[nodiscard]] bool owns(HostAddress address) const { return guard.own_pages.contains(address); }
  };

  // Returns false if some marks, of this array or of an earlier one, are left in pages that stay open.
  bool add(Guard guard);
  void remove(HostAddress begin);
  // Loans keep pages open. A thread has one of its own, for the time that it is inside a hook.
  void lend(std::uint64_t loan, HostRange range);
  void end_loan(std::uint64_t loan);
  // The same without freeing memory, which outside a hook would pass for the program's doing.
  void empty_loan(std::uint64_t loan);

  // Calls `visit` for each array that has a byte in these pages.
  template <typename Visit>
  void each_array(HostRange pages, const Visit& visit) {
    if (pages.empty()) return;
    auto next = arrays_.upper_bound(pages.begin);
    if (next != arrays_.begin()) --next;
    for (; next != arrays_.end() && next->first < pages.end(); ++next) {
      if (next->second.pages.overlaps(pages)) visit(next->second);
    }
  }

  // The same for the arrays that still guard this one page.
  template <typename Visit>
  void each_guarding(HostRange page, const Visit& visit) {
    each_array(page, [&](Array& array) {
      if (array.steps_of(page.begin) > 0) visit(array);
    });
  }

  // Both return false if the system has refused.
  bool close_own();
  bool close_shared();
  void open_shared();
  // Until the next `close_own`.
  void open_own(HostRange pages);
  // For as long as the arrays in them stay guarded.
  void give_up(HostRange pages);
  // Returns whether they held marks.
  bool give_up_shared();
  // After a step.
  void close_again(HostRange page);

  static bool protect(HostRange pages, bool closed);

  [[nodiscard]] bool shared_are_closed() const { return shared_are_closed_; }
  [[nodiscard]] bool has_shared() const { return !sharing_.empty(); }
  // Changes whenever a page is opened.
  [[nodiscard]] std::uint64_t openings() const { return openings_; }

 private:
  bool close_marked(Array& array, HostRange pages);
  bool close_unlent(HostRange pages);

  std::map<HostAddress, Array> arrays_;
  // The latest arrays that have shared pages to close.
  std::vector<Array*> sharing_;
  std::map<std::uint64_t, std::vector<HostRange>> loans_;
  bool shared_are_closed_ = false;
  bool own_are_open_ = false;
  std::uint64_t openings_ = 0;
};

}  // namespace mapsan
