// A test double of libhsa-runtime64 with one CPU agent, two GPU agents and a pool for each.
#include <hsa_ext_amd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "hsa_double.h"
#include "memory.h"

#define REQUIRE(condition, error) \
  if (!(condition)) return (hsa_status_t)HSA_STATUS_ERROR_##error
#define REQUIRE_INIT() REQUIRE(users > 0, NOT_INITIALIZED)

// A handle is one of these plus the number of an arena.
enum { kAgentBase = 0xa000, kPoolBase = 0xb000 };
enum { kPage = 4096, kMaxGrants = 256 };

static atomic_int users;
static int gpus[kGpus], gpu_count;
static bool xnack;

static struct grant {
  uintptr_t first_page, end_page;
  hsa_amd_svm_attribute_pair_t access;
} grants[kMaxGrants];
static int grant_count;
static pthread_mutex_t grant_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void find_agents(void) {
  const char* setting = getenv("HSA_XNACK");
  xnack = setting && strcmp(setting, "1") == 0;
  gpu_count = parse_gpus(getenv("ROCR_VISIBLE_DEVICES"), gpus);
}

static bool is_visible(uint64_t arena) {
  for (int k = 0; k < gpu_count; k++) {
    if (arena == (uint64_t)gpus[k]) return true;
  }
  return arena == kHostArena;
}

static bool is_agent(uint64_t handle) { return is_visible(handle - kAgentBase); }

hsa_status_t hsa_init(void) {
  users++;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down(void) {
  REQUIRE_INIT();
  users--;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  REQUIRE_INIT();
  bool supported = attribute == HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED;
  REQUIRE(supported || attribute == HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT,
          INVALID_ARGUMENT);
  REQUIRE(value, INVALID_ARGUMENT);
  *(bool*)value = supported || xnack;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*), void* data) {
  REQUIRE_INIT();
  REQUIRE(callback, INVALID_ARGUMENT);
  hsa_status_t status = callback((hsa_agent_t){kAgentBase + kHostArena}, data);
  for (int k = 0; k < gpu_count && status == HSA_STATUS_SUCCESS; k++) {
    status = callback((hsa_agent_t){kAgentBase + gpus[k]}, data);
  }
  return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  REQUIRE_INIT();
  REQUIRE(is_agent(agent.handle), INVALID_AGENT);
  REQUIRE(value && attribute == HSA_AGENT_INFO_DEVICE, INVALID_ARGUMENT);
  *(hsa_device_type_t*)value =
      agent.handle == kAgentBase + kHostArena ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*), void* data) {
  REQUIRE_INIT();
  REQUIRE(is_agent(agent.handle), INVALID_AGENT);
  REQUIRE(callback, INVALID_ARGUMENT);
  return callback((hsa_amd_memory_pool_t){agent.handle - kAgentBase + kPoolBase}, data);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags,
                                          void** result) {
  REQUIRE_INIT();
  REQUIRE(result && size && !flags, INVALID_ARGUMENT);
  REQUIRE(is_visible(pool.handle - kPoolBase), INVALID_MEMORY_POOL);
  REQUIRE(size <= SIZE_MAX / 2, INVALID_ALLOCATION);
  struct block block = {.size = (size + kPage - 1) / kPage * kPage,
                        .arena = pool.handle - kPoolBase,
                        .kind = HSA_EXT_POINTER_TYPE_HSA};
  REQUIRE(*result = block_add(block, kPage), OUT_OF_RESOURCES);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t release(void* start, int kind) {
  REQUIRE_INIT();
  struct block block;
  REQUIRE(block_find(start, &block) && block.kind == kind && block_remove(start), INVALID_ARGUMENT);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_free(void* start) {
  return release(start, HSA_EXT_POINTER_TYPE_HSA);
}

hsa_status_t hsa_amd_memory_unlock(void* start) {
  return release(start, HSA_EXT_POINTER_TYPE_LOCKED);
}

// Zero if one of them is not an agent.
static unsigned agent_set(const hsa_agent_t* agents, int count) {
  unsigned set = 0;
  for (int k = 0; k < count; k++) {
    if (!is_agent(agents[k].handle)) return 0;
    set |= 1u << (agents[k].handle - kAgentBase);
  }
  return set;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t* agents,
                                         const uint32_t* flags, const void* start) {
  REQUIRE_INIT();
  REQUIRE(count && agents && !flags, INVALID_ARGUMENT);
  REQUIRE(agent_set(agents, count), INVALID_AGENT);
  REQUIRE(block_set_access(start, agent_set(agents, count)), INVALID_ARGUMENT);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock(void* start, size_t size, hsa_agent_t* agents, int count,
                                 void** result) {
  REQUIRE_INIT();
  REQUIRE(start && size && result && !agents == !count, INVALID_ARGUMENT);
  unsigned access = agent_set(agents, count);
  REQUIRE(access || !agents, INVALID_AGENT);
  for (int k = 0; !agents && k < gpu_count; k++) access |= 1u << gpus[k];
  struct block block = {start, size, kHostArena, HSA_EXT_POINTER_TYPE_LOCKED, 0, access};
  REQUIRE(*result = block_add(block, 1), OUT_OF_RESOURCES);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_pointer_info(const void* address, hsa_amd_pointer_info_t* info,
                                  void* (*allocate)(size_t), uint32_t* count,
                                  hsa_agent_t** agents) {
  REQUIRE_INIT();
  REQUIRE(address && info && info->size, INVALID_ARGUMENT);
  struct block block = {0};
  hsa_amd_pointer_info_t known = {.size = info->size < sizeof known ? info->size : sizeof known};
  if (block_find(address, &block)) {
    known.type = block.kind;
    known.agentBaseAddress = block.start;
    known.hostBaseAddress = block.arena == kHostArena ? block.start : NULL;
    known.sizeInBytes = block.size;
    known.agentOwner.handle = kAgentBase + block.arena;
    known.global_flags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  }
  memcpy(info, &known, known.size);
  if (!allocate || !count || !agents) return HSA_STATUS_SUCCESS;
  *count = 0;
  *agents = allocate((kGpus + 1) * sizeof **agents);
  REQUIRE(*agents, OUT_OF_RESOURCES);
  for (int arena = 0; arena <= kHostArena; arena++) {
    if (block.access >> arena & 1) (*agents)[(*count)++].handle = kAgentBase + arena;
  }
  return HSA_STATUS_SUCCESS;
}

static struct grant pages_of(void* start, size_t size) {
  return (struct grant){.first_page = (uintptr_t)start / kPage,
                        .end_page = ((uintptr_t)start + size + kPage - 1) / kPage};
}

hsa_status_t hsa_amd_svm_attributes_set(void* start, size_t size,
                                        hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  REQUIRE_INIT();
  struct grant grant = pages_of(start, size);
  for (size_t k = 0; k < count; k++) {
    grant.access = pairs[k];
    REQUIRE(pairs[k].attribute >= HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE &&
                pairs[k].attribute <= HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS,
            INVALID_ARGUMENT);
    REQUIRE(is_agent(pairs[k].value), INVALID_AGENT);
    pthread_mutex_lock(&grant_lock);
    bool fits = grant_count < kMaxGrants;
    if (fits) grants[grant_count++] = grant;
    pthread_mutex_unlock(&grant_lock);
    REQUIRE(fits, OUT_OF_RESOURCES);
  }
  return HSA_STATUS_SUCCESS;
}

static uint64_t page_access(uintptr_t page, uint64_t agent) {
  for (int k = grant_count - 1; k >= 0; k--) {
    if (grants[k].access.value == agent && page >= grants[k].first_page &&
        page < grants[k].end_page) {
      return grants[k].access.attribute;
    }
  }
  return xnack ? HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE : HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
}

hsa_status_t hsa_amd_svm_attributes_get(void* start, size_t size,
                                        hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  REQUIRE_INIT();
  struct grant range = pages_of(start, size);
  for (size_t k = 0; k < count; k++) {
    REQUIRE(pairs[k].attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, INVALID_ARGUMENT);
    REQUIRE(is_agent(pairs[k].value), INVALID_AGENT);
    pthread_mutex_lock(&grant_lock);
    // The header leaves a mixed range open; one page without access decides it here.
    uintptr_t page = range.first_page;
    do {
      pairs[k].attribute = page_access(page, pairs[k].value);
    } while (++page < range.end_page && pairs[k].attribute != HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS);
    pthread_mutex_unlock(&grant_lock);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t size) {
  REQUIRE_INIT();
  REQUIRE(to && from, INVALID_ARGUMENT);
  if (size) memory_copy(to, from, size);
  return HSA_STATUS_SUCCESS;
}

void hsa_double_run(void (*kernel)(void*), void* arguments) {
  memory_open(~0u);
  kernel(arguments);
  memory_close(~0u);
}
