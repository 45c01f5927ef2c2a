#pragma once

#include <functional>

#include "shadow/word_state.h"

namespace mapsan {

// Has the operating system note which pages of an array are written, so that the others need not be compared. That
// raises no signal and fails no system call. It takes Linux 6.7; where it is refused, every page counts as written.
// The calls of all of these objects are made one at a time.
class WrittenPages {
 public:
  // A question takes as long as comparing about so many bytes.
  static constexpr std::size_t kWorthAsking = std::size_t{32} << 10;

  WrittenPages() = default;
  ~WrittenPages();
  WrittenPages(const WrittenPages&) = delete;
  WrittenPages& operator=(const WrittenPages&) = delete;

  // Calls `visit` with the parts of `range` that may have been written since they were watched. Now and then it
  // is told to watch again those among them that are of interest, before it looks at them.
  void for_each(AnyRange range,
                const std::function<void(AnyRange part, bool is_time_to_watch)>& visit);
  // `whole` is the array, which must not be on a stack.
  void watch(AnyRange whole, AnyRange range);

  static void after_fork_in_child();

 private:
  std::uint32_t questions_ = 0;
  AnyRange followed_;
};

}  // namespace mapsan
