#pragma once

#include "interpose/hook.h"
#include "shadow/tasks.h"

namespace mapsan::llvm {

// The task of the nowait construct that this thread is about to run. The construct takes it.
[[gnu::tls_model("initial-exec")]] inline thread_local const Task* running_task = nullptr;

}  // namespace mapsan::llvm
