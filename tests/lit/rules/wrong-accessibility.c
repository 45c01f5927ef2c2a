// A wrong answer is the runtime's fault, and reaches the program unchanged.
// REQUIRES: llvm22
// RUN: %build
// RUN: %faulty own_block | %check=OWN
// RUN: %correct own_block
// The runtime's answers to is_present are right, so a library in front of it spoils them.
// RUN: clang -shared -fPIC -DLIAR %s -o %t.so
// RUN: env LD_PRELOAD=%t.so %faulty presence | %check=PRESENCE
// RUN: %correct presence
#ifdef LIAR
int omp_target_is_present(const void* address, int device) { return 1; }
#else
#include "scenario.h"

SCENARIO(own_block) {
  char* block = omp_target_alloc(40, 0);
  // The right answer is no, which the runtime gives, once the range leaves the block.
  int answer = omp_target_is_accessible(block + 8, faulty ? 32 : 33, 0);
  // OWN: :[[@LINE-1]]:16: warning: omp_target_is_accessible answers 0 for device 0, but the right answer is 1{{.*}} [wrong-accessibility]
  answer += omp_target_is_accessible(block, 40, 1) + omp_target_is_accessible(&answer, 4, 0);
  omp_target_free(block, 0);
  return answer;
}

SCENARIO(presence) {
  // PRESENCE: warning: omp_target_is_present answers 1 for device 0, but the right answer is 0{{.*}} [wrong-accessibility]
  return !!omp_target_is_present(&faulty, 0);
}
#endif
