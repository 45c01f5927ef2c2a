#pragma once

#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"

// Which device OpenACC's directives and routines go to. They name none: each thread has a current one.
namespace mapsan::openacc {

MAPSAN_HOOK void* acc_deviceptr(void* host);

// Null for a call that comes from mapsan, from libgomp itself or from a kernel. Those are only forwarded.
gomp::GompRuntime* runtime_for_call();

// Starts a real device, as any directive would. OpenACC refuses one that mapsan's own questions have started.
void start_device();

// As the model counts devices; the host's number if the program has chosen the host.
int current_device(gomp::GompRuntime& runtime);

}  // namespace mapsan::openacc
