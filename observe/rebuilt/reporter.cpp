#include "observe/rebuilt/reporter.h"

#include <unwind.h>

#include <algorithm>
#include <mutex>

#include "observe/rebuilt/thread.h"

namespace mapsan::rebuilt {
namespace {

std::uint64_t likeness_of(const Access& access) {
  // Kernels that run at the same time may share a function.
  return (reinterpret_cast<std::uintptr_t>(access.kernel) * 0x9e3779b97f4a7c15) ^
         ((std::uint64_t{access.cause} << 32) | (unsigned{access.state.bits()} << 16) |
          (static_cast<unsigned>(access.operation) << 8) | (unsigned{access.by_kernel} << 1) |
          unsigned{access.bytes.size == access.size});
}

}  // namespace

bool unwind(Access& access) {
  struct Walk {
    Access& access;
    std::size_t found = 0;
    int signals = 0;
  } walk{access};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* given) {
        Walk& so_far = *static_cast<Walk*>(given);
        auto& calls = so_far.access.calls;
        int was_interrupted = 0;
        const std::uintptr_t pc = _Unwind_GetIPInfo(frame, &was_interrupted);
        so_far.signals += was_interrupted;
        if (so_far.found < calls.size() &&
            (so_far.found > 0 || pc == calls.front() || pc + was_interrupted == calls.front())) {
          calls[so_far.found] = so_far.found == 0 ? calls.front() : pc;
          ++so_far.found;
        }
        return _URC_NO_REASON;
      },
      &walk);
  return walk.signals > this_thread.own_handlers;
}

const Answer* Reporter::earlier_answer(const Access& access) {
  const auto is_like = [&](const Told& each) {
    return each.pc == access.calls.front() && each.generation == generation_ &&
           each.likeness == likeness_of(access) && each.answer.extent.contains(access.bytes.begin);
  };
  Told& latest = this_thread.told[access.calls.front() * 0x9e3779b97f4a7c15 >> 60];
  if (is_like(latest)) return &latest.answer;
  const std::scoped_lock held(lock_);
  const std::array<Told, kWays>& ways = told_of(access);
  const auto* found = std::ranges::find_if(ways, is_like);
  return found == ways.end() ? nullptr : &(latest = *found).answer;
}

Answer Reporter::tell(Access& access) {
  const bool in_handler = unwind(access);
  // A handler of the program's is the host's code, whatever it has interrupted.
  if (in_handler && access.by_kernel && !access.state.on_device() && this_thread.in_kernel != 0)
    return {access.bytes};
  // Whatever mapsan calls from here on is not the kernel's.
  const std::uint8_t in_kernel = std::exchange(this_thread.in_kernel, 0);
  std::optional<Answer> answer = in_handler ? std::nullopt : listener_.take(access);
  this_thread.in_kernel = in_kernel;
  if (!answer) {
    constexpr std::size_t kLikelySameArray = std::size_t{1} << 20;
    queued.add(access);
    answer = Answer{{access.bytes.begin, kLikelySameArray}};
  }
  bool is_new_place = false;
  {
    const std::scoped_lock held(lock_);
    std::array<Told, kWays>& ways = told_of(access);
    is_new_place = std::ranges::count(ways, access.calls.front(), &Told::pc) == 0;
    auto* old = std::ranges::find_if(
        ways, [&](const Told& each) { return each.generation != generation_; });
    (old == ways.end() ? ways[++replaced_ % kWays] : *old) =
        Told{access.calls.front(), likeness_of(access), generation_, *answer};
  }
  if (in_handler && is_new_place && access.operation != Access::Operation::copy)
    listener_.queued_by_handler();
  return *answer;
}

}  // namespace mapsan::rebuilt
