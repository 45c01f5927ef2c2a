#pragma once

// While a kernel runs on the virtual device, the declare-target variables that it uses have the device's
// values. So the kernel starts once each other host thread waits for something, and those threads go on only
// when it has ended. A device that is slow to start would give the same order.
namespace mapsan::host_threads {

// Says for its lifetime whether the calling thread runs the program's code. It does nothing in a kernel.
class Scope {
 public:
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 protected:
  explicit Scope(bool runs);

 private:
  bool ran_before_;
};

struct Running : Scope {
  Running() : Scope(true) {}
};
struct Waiting : Scope {
  Waiting() : Scope(false) {}
};

// Ends a wait early, unless the thread would be held up. Then it returns false.
[[nodiscard]] bool try_to_go_on();

// A thread counts from before its start: its creator calls this, and the thread then has a `Started`.
void expect_thread();
// If it could not be created.
void expect_no_thread();
struct Started {
  Started();
  ~Started();
  Started(const Started&) = delete;
  Started& operator=(const Started&) = delete;
};

// For one kernel at a time. Returns false if some thread has gone on running for too long. Once that has
// happened, it no longer waits.
bool hold_others();
void release_others();

void after_fork_in_child();

}  // namespace mapsan::host_threads
