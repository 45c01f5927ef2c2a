#pragma once

#include <cstdint>
#include <vector>

#include "interpose/visit.h"

namespace mapsan {

struct Lane;

// Spares the model the launches whose outcome it knows. A kernel that found nothing and left the
// tables as they were will do so again with the same arguments, until something else happens. Its
// thread gets a lease to repeat it without the lock.
//
// Any other event first ends the leases that it may concern, and has the repeats that are under way
// applied to the model. So no check sees a table that lacks a running kernel.
class Repeats {
 public:
  // These three are for the thread that holds the lease, without the lock.

  // Null unless there is a lease.
  static Visit* begin(Signature signature);
  // False if the visit has been handed to the model, and must finish there.
  static bool finish();
  // How many repeats the site has had since the last call. Its leases wait for the next `lease`.
  static std::uint64_t take_count(const Site* site);

  // The rest is used under the session's lock.

  struct Unseen {
    std::vector<Visit*> under_way;
    bool kernels_ran = false;
  };
  // Before any event. That of a `kernel` concerns only its own storage.
  Unseen make_way(const Construct* kernel);
  // Rises with each event that may change the outcome of a kernel.
  [[nodiscard]] std::uint64_t disturbances() const { return disturbances_; }

  // For a kernel of this thread that has just left no trace. All the leases of its site together
  // may then be used `allowed` times.
  void lease(Signature signature, const Plan& plan, std::uint64_t allowed);
  // After `make_way`.
  static void thread_exits();

 private:
  std::vector<Lane*> open_;
  std::uint64_t disturbances_ = 0;
  std::uint32_t calm_launches_ = 0;
};

}  // namespace mapsan
