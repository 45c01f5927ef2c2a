// Flang 22 begins and ends a kernel for the CPU device with calls that only GPUs' libraries define.
enum { kRunTheBody = -1 };

int __kmpc_target_init(void) { return kRunTheBody; }
void __kmpc_target_deinit(void) {}
