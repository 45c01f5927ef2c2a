#pragma once

#include <pthread.h>

namespace mapsan {

// A mutex that spins briefly before it sleeps: waking a thread takes longer than most holders do.
class ShortLock {
 public:
  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
};

}  // namespace mapsan
