#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

namespace mapsan {

// A signal does not say whether it was sent to one process, or to a whole process group or job. So an idle
// process stands beside the program. What reaches both it and the launcher has reached the program too.
class SignalWitness {
 public:
  SignalWitness() = default;
  ~SignalWitness() { stop(); }
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // `command` is the program's. If the system refuses another process, the witness sees nothing.
  void start(const std::vector<std::string>& command);
  void stop();
  // Whether the sender has sent this signal to the witness too. Each signal is confirmed only once.
  [[nodiscard]] bool also_got(const siginfo_t& signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace mapsan
