#include "interpose/host_threads.h"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <thread>

#include "interpose/hook.h"
#include "shadow/caps.h"

namespace mapsan::host_threads {
namespace {

constexpr int kHeld = -1;
// The number of threads that run the program's code on the host, or kHeld.
constinit std::atomic<int> running_threads = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_counted = false;
// A signal handler on the thread that holds the others must not wait for that thread.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_others = false;
constinit std::atomic<bool> has_waited_in_vain = false;

bool try_to_count() {
  int count = running_threads;
  while (count != kHeld && !running_threads.compare_exchange_weak(count, count + 1)) continue;
  return count != kHeld;
}

void count_one_more() {
  const int saved = errno;
  while (!try_to_count()) running_threads.wait(kHeld);
  errno = saved;
}

void set_running(bool runs) {
  if (kernel_device != kNoKernel || holds_others || runs == is_counted) return;
  if (runs) count_one_more();
  is_counted = runs;
  if (!runs) --running_threads;
}

[[gnu::constructor]] void count_main_thread() { set_running(true); }

}  // namespace

Scope::Scope(bool runs) : ran_before_(is_counted) { set_running(runs); }
Scope::~Scope() { set_running(ran_before_); }

bool try_to_go_on() {
  if (kernel_device != kNoKernel || holds_others || is_counted) return true;
  return is_counted = try_to_count();
}

void expect_thread() { count_one_more(); }
void expect_no_thread() { --running_threads; }
Started::Started() { is_counted = true; }
Started::~Started() { set_running(false); }

bool hold_others() {
  using namespace std::chrono_literals;
  const auto began = std::chrono::steady_clock::now();
  while (true) {
    int only_this_one = is_counted ? 1 : 0;
    holds_others = true;
    if (running_threads.compare_exchange_strong(only_this_one, kHeld)) return true;
    holds_others = false;
    const auto waited = std::chrono::steady_clock::now() - began;
    if (waited > caps::kWaitForHostThreads) has_waited_in_vain = true;
    if (has_waited_in_vain) return false;
    waited < 1ms ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
  }
}

void release_others() {
  if (!holds_others) return;
  running_threads = is_counted ? 1 : 0;
  holds_others = false;
  running_threads.notify_all();
}

void after_fork_in_child() {
  if (!holds_others) running_threads = is_counted ? 1 : 0;
}

}  // namespace mapsan::host_threads
