// A thread that meets a closed page must be able to take SIGSEGV, and needs room on its stack for mapsan's handler.
#include <array>
#include <csignal>
#include <ctime>

#include "interpose/redirect_table.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

// The system refuses less.
constexpr std::size_t kSmallestSignalStack = 2048;

struct Notification {
  void (*function)(sigval);
  sigval value;
};

// The C library starts the thread with all signals blocked.
void notify(sigval given) {
  const std::uint64_t fault = 1UL << (SIGSEGV - 1);
  syscall(SYS_rt_sigprocmask, long{SIG_UNBLOCK}, &fault, 0L, sizeof fault);
  const auto& wanted = *static_cast<const Notification*>(given.sival_ptr);
  wanted.function(wanted.value);
}

// A thread may still start after the timer is deleted, so the notification is never freed.
int create_timer(clockid_t clock, sigevent* event, timer_t* timer) {
  if (!event || event->sigev_notify != SIGEV_THREAD)
    return call_redirected<"timer_create", int>(clock, event, timer);
  sigevent own = *event;
  own.sigev_notify_function = notify;
  own.sigev_value.sival_ptr = new Notification{event->sigev_notify_function, event->sigev_value};
  return call_redirected<"timer_create", int>(clock, &own, timer);
}

// Takes the place of a thread's alternate stack that is too small.
struct LargerStack {
  LargerStack() = default;
  LargerStack(const LargerStack&) = delete;
  LargerStack& operator=(const LargerStack&) = delete;
  ~LargerStack() {
    const stack_t none{.ss_flags = SS_DISABLE};
    if (pages && sigaltstack(&none, nullptr) == 0) syscall(SYS_munmap, pages, kRoomForHandler);
  }

  void* pages = nullptr;
  stack_t programs{};
};

int set_signal_stack(const stack_t* wanted, stack_t* old) {
  static thread_local LargerStack larger;
  const stack_t given = wanted ? *wanted : stack_t{};
  stack_t own = given;
  const bool is_small = (given.ss_flags & SS_DISABLE) == 0 &&
                        given.ss_size >= kSmallestSignalStack && given.ss_size < kRoomForHandler;
  if (is_small && !larger.pages) larger.pages = zeroed_pages(kRoomForHandler);
  if (is_small && larger.pages) own = {larger.pages, given.ss_flags, kRoomForHandler};
  stack_t before{};
  if (call_redirected<"sigaltstack", int>(wanted ? &own : nullptr, &before) != 0) return -1;
  if (larger.pages && before.ss_sp == larger.pages)
    before = {larger.programs.ss_sp, before.ss_flags, larger.programs.ss_size};
  if (old) *old = before;
  if (is_small) larger.programs = given;
  return 0;
}

}  // namespace

Redirect signal_room_redirect(std::string_view name) {
  static const std::array kTable = {MAPSAN_REDIRECT("timer_create", create_timer),
                                    MAPSAN_REDIRECT("sigaltstack", set_signal_stack)};
  return find_redirect(kTable, name);
}

}  // namespace mapsan
