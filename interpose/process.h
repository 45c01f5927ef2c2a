#pragma once

#include "interpose/runtime.h"
#include "interpose/session.h"

// The life of a checked process: start, fork and exit.
namespace mapsan {

// Starts checking, once the process has shown that it offloads. The session is never destroyed, as
// static destructors and other threads may call the runtime to the very end. If mapsan was set up
// wrongly, this says why and ends the process, so that a gate cannot pass unchecked.
// A process has one session: null if another runtime has started it, which then says so.
Session* start_session(Runtime& runtime);

// Has the session told when the calling thread ends.
void call_at_thread_exit();

// "cpu", "cuda" or "hsa". Null if mapsan was built without it, or it cannot use the driver.
Plugin* load_plugin(std::string_view kind);

// Null while the process has not offloaded.
Session* running_session();

}  // namespace mapsan
