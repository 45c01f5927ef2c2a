// A libgomp plugin on the double of the HSA driver, whose devices are in the reverse of its order.
// REQUIRES: hsa
// RUN: %build %lib/tests/hsa/libhsa-runtime64.so.1
// RUN: %correct own_block canary
// RUN: %faulty own_block | %check=OWN
// RUN: env ROCR_VISIBLE_DEVICES=1,0 %faulty own_block | %check=OWN
// RUN: %faulty canary --level=access | %check=CANARY
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "scenario.h"

static hsa_status_t allocate(hsa_amd_memory_pool_t pool, void* block) {
  return hsa_amd_memory_pool_allocate(pool, 4096, 0, (void**)block);
}

static hsa_status_t keep_last(hsa_agent_t agent, void* last) {
  *(hsa_agent_t*)last = agent;
  return HSA_STATUS_SUCCESS;
}

// As hipMalloc does, on the driver's last GPU, which is OpenMP's first.
SCENARIO(own_block) {
  hsa_agent_t agent;
  int *block, *host = ints(4);
  hsa_init();
  hsa_iterate_agents(keep_last, &agent);
  hsa_amd_agent_iterate_memory_pools(agent, allocate, &block);
  omp_target_memcpy(block, host, 16, 0, 0, 0, omp_get_initial_device());
#pragma omp target device(faulty ? 1 : 0) is_device_ptr(block)
  // OWN: :[[@LINE-1]]:{{.*}} warning: a kernel on device 1 gets block, which points into a block of 4096 bytes on device 0 [wrong-device]
  if (!faulty) block[0] = 1;
  return omp_target_memcpy(host, block, 16, 0, 0, omp_get_initial_device(), 0) || host[0] != 1;
}

SCENARIO(canary) {
  int *out = ints(100), n = faulty ? 51 : 50;
#pragma omp target map(tofrom : out[0 : 50])
  // CANARY: :[[@LINE-1]]:{{.*}} error: the kernel writes out[50], outside the mapped out[0:50] [device-out-of-bounds]
  for (int k = 0; k < n; k++) out[k] = k;
  return out[49] != 49;
}
