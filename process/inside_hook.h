#pragma once

#include <atomic>

namespace mapsan {

// Set while this thread is inside mapsan or a forwarded call. Runtimes call their own entry points,
// and those calls are not the program's.
[[gnu::tls_model("initial-exec")]] inline thread_local bool inside_hook = false;

// The program has started a thread of its own, besides those of its runtimes.
inline constinit std::atomic<bool> program_has_threads = false;

}  // namespace mapsan
