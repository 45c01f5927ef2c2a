// A test double of libcupti: callbacks for the driver calls that the CUDA double traces.
// It is built for each major version of CUDA, and does not start with an older driver, nor if
// DOUBLE_BROKEN_CUPTI is its version. With DOUBLE_OLD_CUPTI it knows only the calls of CUDA 11.8.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cuda_trace.h"

// The number of calls in CUDA 12.9 and in 13.2.
enum { kCalls = MAJOR == 12 ? 784 : 846 };

static struct CUpti_Subscriber_st {
  CUpti_CallbackFunc callback;
  void* user_data;
  atomic_bool enabled[kCalls];
} only;
static atomic_bool subscribed;

static void deliver(CUpti_CallbackId id, const CUpti_CallbackData* data) {
  if (id < kCalls && only.enabled[id])
    only.callback(only.user_data, CUPTI_CB_DOMAIN_DRIVER_API, id, data);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (!subscriber) return CUPTI_ERROR_INVALID_PARAMETER;
  int driver = 0;
  cuDriverGetVersion(&driver);
  const char* broken = getenv("DOUBLE_BROKEN_CUPTI");
  if (driver / 1000 < MAJOR || (broken && atoi(broken) == MAJOR))
    return CUPTI_ERROR_NOT_INITIALIZED;
  if (atomic_exchange(&subscribed, true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  only.callback = callback;
  only.user_data = user_data;
  cuda_double_tracer = deliver;
  *subscriber = &only;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  CUpti_CallbackId end =
      getenv("DOUBLE_OLD_CUPTI") ? CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz + 1 : kCalls;
  if (subscriber != &only || !subscribed || domain != CUPTI_CB_DOMAIN_DRIVER_API ||
      id == CUPTI_DRIVER_TRACE_CBID_INVALID || id >= end) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  only.enabled[id] = enable;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  if (subscriber != &only || !subscribed) return CUPTI_ERROR_INVALID_PARAMETER;
  cuda_double_tracer = NULL;
  for (int id = 0; id < kCalls; id++) only.enabled[id] = false;
  subscribed = false;
  return CUPTI_SUCCESS;
}
