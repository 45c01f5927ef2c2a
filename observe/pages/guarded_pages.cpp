#include "observe/pages/guarded_pages.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shadow/caps.h"

namespace mapsan {
namespace {

std::array<HostRange, 2> shared_pages(const GuardedPages::Array& array) {
  const HostRange own = array.guard.own_pages;
  if (own.empty()) return {array.pages, {}};
  return {HostRange::between(array.pages.begin, own.begin),
          HostRange::between(own.end(), array.pages.end())};
}

// Returns whether they held marks.
bool stop_guarding_shared(GuardedPages::Array& array) {
  bool marked = false;
  for (const HostRange pages : shared_pages(array)) {
    for (HostAddress page = pages.begin; page < pages.end(); page = page + kPageSize) {
      marked |= std::exchange(array.steps_of(page), 0) > 0 &&
                array.guard.marks->any_in({page, kPageSize});
    }
  }
  return marked;
}

// Kernels tend to change the same pages each time.
bool has_same_closed_pages(GuardedPages::Array& array, const Guard& next) {
  const HostRange own = next.own_pages;
  if (array.is_open || array.guard.own_pages != own) return false;
  for (HostAddress page = own.begin; page < own.end(); page = page + kPageSize) {
    if (array.steps_of(page) == 0 ||
        array.had_marks[array.index_of(page)] != next.marks->any_in({page, kPageSize}))
      return false;
  }
  return true;
}

}  // namespace

bool GuardedPages::protect(HostRange pages, bool closed) {
  return pages.empty() || syscall(SYS_mprotect, pages.begin.value(), pages.size,
                                  long{closed ? PROT_NONE : PROT_READ | PROT_WRITE}) == 0;
}

bool GuardedPages::add(Guard guard) {
  const HostRange storage = guard.marks->storage();
  const auto old = arrays_.find(storage.begin);
  const bool stays_closed = old != arrays_.end() && has_same_closed_pages(old->second, guard);
  // The new array takes the closed pages over, so they are not opened with the old one.
  std::vector<bool> had_marks;
  if (stays_closed) {
    old->second.guard.own_pages = {};
    had_marks = std::move(old->second.had_marks);
  }
  remove(storage.begin);
  const HostRange pages = pages_around(storage);
  had_marks.resize(pages.size / kPageSize);
  Array& array =
      arrays_[storage.begin] = {std::move(guard),
                                pages,
                                std::vector(pages.size / kPageSize, caps::kHostStepsForPage),
                                caps::kHostStepsForArray,
                                !stays_closed,
                                std::move(had_marks)};
  own_are_open_ |= !stays_closed;
  if (!array.guard.may_close_shared_pages) return !stop_guarding_shared(array);
  if (array.guard.own_pages != pages) sharing_.push_back(&array);
  if (sharing_.size() <= caps::kArraysInSharedPages) return true;
  const bool marked = stop_guarding_shared(*sharing_.front());
  sharing_.erase(sharing_.begin());
  return !marked;
}

void GuardedPages::remove(HostAddress begin) {
  const auto found = arrays_.find(begin);
  if (found == arrays_.end()) return;
  open_own(found->second.pages);
  std::erase(sharing_, &found->second);
  arrays_.erase(found);
}

void GuardedPages::lend(std::uint64_t loan, HostRange range) {
  const HostRange pages = pages_around(range);
  std::vector<HostRange>& lent = loans_[loan];
  if (!lent.empty() && lent.back().contains(pages)) return;
  if (!lent.empty() && lent.back().contains(pages.begin - 1)) {
    lent.back() = lent.back().hull(pages);
  } else {
    lent.push_back(pages);
  }
  open_own(pages);
}

void GuardedPages::end_loan(std::uint64_t loan) {
  empty_loan(loan);
  loans_.erase(loan);
}

void GuardedPages::empty_loan(std::uint64_t loan) {
  const auto found = loans_.find(loan);
  if (found == loans_.end()) return;
  for (const HostRange pages : found->second)
    each_array(pages, [&](Array& array) { own_are_open_ = array.is_open = true; });
  found->second.clear();
}

void GuardedPages::open_own(HostRange pages) {
  each_array(pages, [&](Array& array) {
    // Opening all of them needs no new memory mapping.
    if (!protect(array.guard.own_pages.intersection(pages), false))
      protect(array.guard.own_pages, false);
    own_are_open_ = array.is_open = true;
    ++openings_;
  });
}

void GuardedPages::open_shared() {
  if (!shared_are_closed_) return;
  for (const Array* array : sharing_) {
    for (const HostRange pages : shared_pages(*array)) protect(pages, false);
  }
  shared_are_closed_ = false;
  ++openings_;
}

void GuardedPages::give_up(HostRange pages) {
  each_array(pages, [&](Array& array) {
    const HostRange part = array.pages.intersection(pages);
    // No array would claim a fault in these any more.
    if (shared_are_closed_ && std::ranges::count(sharing_, &array) > 0) {
      for (const HostRange shared : shared_pages(array)) protect(shared.intersection(part), false);
    }
    std::fill_n(&array.steps_of(part.begin), part.size / kPageSize, 0);
    if (!protect(array.guard.own_pages.intersection(part), false))
      protect(array.guard.own_pages, false);
    ++openings_;
  });
}

bool GuardedPages::give_up_shared() {
  open_shared();
  bool marked = false;
  for (Array* array : sharing_) marked |= stop_guarding_shared(*array);
  sharing_.clear();
  return marked;
}

void GuardedPages::close_again(HostRange page) {
  bool wanted = false;
  each_guarding(page,
                [&](Array& array) { wanted |= array.owns(page.begin) || shared_are_closed_; });
  if (wanted) close_unlent(page);
}

bool GuardedPages::close_unlent(HostRange pages) {
  while (!pages.empty()) {
    HostRange first{pages.end(), 0};
    for (const auto& [loan, ranges] : loans_) {
      for (const HostRange lent : ranges) {
        if (lent.overlaps(pages) && lent.begin < first.begin) first = lent;
      }
    }
    if (!protect(HostRange::between(pages.begin, first.begin), true)) return false;
    pages = HostRange::between(first.end(), pages.end());
  }
  return true;
}

// Each run of closed pages takes a memory mapping, of which a process has only so many. After the
// first runs, the pages between marks are therefore closed too.
bool GuardedPages::close_marked(Array& array, HostRange pages) {
  std::size_t runs_left =
      std::min(caps::kClosedRunsInHostArray, caps::kClosedRunsOnHost / arrays_.size());
  HostRange run;
  for (HostAddress page = pages.begin; page < pages.end(); page = page + kPageSize) {
    const bool may_close = array.steps_of(page) > 0;
    const bool marked = may_close && array.guard.marks->any_in({page, kPageSize});
    array.had_marks[array.index_of(page)] = marked;
    if (marked) run = HostRange::between(run.empty() ? page : run.begin, page + kPageSize);
    if (marked || run.empty() || (may_close && runs_left == 0)) continue;
    if (!close_unlent(std::exchange(run, {}))) return false;
    if (runs_left > 0) --runs_left;
  }
  return close_unlent(run);
}

bool GuardedPages::close_own() {
  if (!std::exchange(own_are_open_, false)) return true;
  bool all = true;
  for (auto& [begin, array] : arrays_) {
    if (std::exchange(array.is_open, false)) all &= close_marked(array, array.guard.own_pages);
  }
  return all;
}

bool GuardedPages::close_shared() {
  shared_are_closed_ = true;
  return std::ranges::all_of(sharing_, [&](Array* array) {
    return std::ranges::all_of(shared_pages(*array),
                               [&](HostRange pages) { return close_marked(*array, pages); });
  });
}

}  // namespace mapsan
