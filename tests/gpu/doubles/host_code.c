#include "host_code.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void read_at(int file, void* to, size_t size, size_t offset) {
  if (pread(file, to, size, offset) < 0) abort();
}

static uintptr_t section_word(const char* wanted, size_t index) {
  struct link_map* executable;
  dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &executable);
  int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  read_at(file, &header, sizeof header, 0);
  read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names);
  uintptr_t word = 0;
  for (int k = 0; k < header.e_shnum; k++) {
    char name[32] = "";
    read_at(file, &section, sizeof section, header.e_shoff + k * sizeof section);
    read_at(file, name, sizeof name - 1, names.sh_offset + section.sh_name);
    if (strcmp(name, wanted) == 0 && index < section.sh_size / sizeof word) {
      word = ((uintptr_t*)(executable->l_addr + section.sh_addr))[index];
    }
  }
  close(file);
  return word;
}

host_kernel find_host_kernel(size_t index) {
  return (host_kernel)section_word(".gnu.offload_funcs", index);
}

size_t host_variable_size(size_t index) {
  size_t size = section_word(".gnu.offload_vars", 2 * index + 1);
  // The top bit marks a `link` variable, for which the device holds a pointer.
  return size >> 63 ? sizeof(void*) : size;
}

// A kernel has a thread of its own, so it starts outside the caller's team. The threads that it
// creates inherit the name, which tells their faults from the host's.
static const char kThreadName[16] = "double kernel";
static struct sigaction host_action;
static host_kernel running;
static sem_t finished;
static atomic_bool faulted;

static void on_fault(int signal) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  if (strcmp(name, kThreadName) != 0) {
    sigaction(signal, &host_action, NULL);
    return;
  }
  faulted = true;
  sem_post(&finished);
  // There is no way to unwind one thread of a team.
  for (;;) pause();
}

static void* kernel_thread(void* argument) {
  prctl(PR_SET_NAME, kThreadName);
  running(argument);
  sem_post(&finished);
  return NULL;
}

bool run_host_kernel(host_kernel kernel, void* argument) {
  if (faulted) return false;
  running = kernel;
  sem_init(&finished, 0, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &host_action);
  pthread_t thread;
  if (pthread_create(&thread, NULL, kernel_thread, argument)) abort();
  while (sem_wait(&finished)) continue;
  // The handler stays, since the rest of the team has yet to fault.
  if (faulted) return false;
  pthread_join(thread, NULL);
  sigaction(SIGSEGV, &host_action, NULL);
  return true;
}
