// The CUDA double's side of CUPTI's callbacks.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

void (*_Atomic cuda_double_tracer)(CUpti_CallbackId, const CUpti_CallbackData*);

static _Thread_local const char* in_callback;

void refuse_in_callback(void) {
  if (!in_callback) return;
  fprintf(stderr, "double: a driver call was made inside the callback for %s\n", in_callback);
  abort();
}

static void deliver(struct call* call, CUpti_ApiCallbackSite site) {
  void (*tracer)(CUpti_CallbackId, const CUpti_CallbackData*) = cuda_double_tracer;
  if (!tracer) return;
  call->data.callbackSite = site;
  in_callback = call->data.functionName;
  tracer(call->id, &call->data);
  in_callback = NULL;
}

void trace_enter(struct call* call) {
  static atomic_uint calls;
  refuse_in_callback();
  call->data.context = current_context();
  call->data.contextUid = call->data.context ? call->data.context->uid + 1 : 0;
  call->data.correlationData = &call->correlation;
  call->data.correlationId = ++calls;
  deliver(call, CUPTI_API_ENTER);
}

CUresult trace_exit(struct call* call, CUresult result) {
  call->data.functionReturnValue = &result;
  deliver(call, CUPTI_API_EXIT);
  call->data.functionReturnValue = NULL;
  return result;
}

// For a call that the double lacks. It does nothing, and succeeds.
CUresult cuda_double_tell_of_call(unsigned id, const void* parameters) {
  struct call call = {.id = id, .data = {.functionName = "a call", .functionParams = parameters}};
  trace_enter(&call);
  return trace_exit(&call, CUDA_SUCCESS);
}
