// Stands in for libomptarget, which looks the driver's functions up and keeps them in a table.
#include <cuda.h>
#include <dlfcn.h>

static __typeof__(&cuLaunchKernel) launch;

void restart_the_runtime(void) {
  launch = (__typeof__(launch))dlsym(RTLD_DEFAULT, "cuLaunchKernel");
}

CUresult launch_as_the_runtime_does(CUstream stream) {
  if (!launch) restart_the_runtime();
  return launch(NULL, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}
