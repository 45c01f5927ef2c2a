#include "engine/word_record.h"

#include <sys/resource.h>

#include "observe/rebuilt/address_space.h"
#include "shadow/caps.h"

namespace mapsan::word_record {
namespace {

// Under the lock of the model.
void* reserve_within_limit(std::size_t size) {
  static std::size_t reserved = 0;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 &&
      reserved + size > limit.rlim_cur / 100 * caps::kPercentOfAddressLimit)
    throw std::bad_alloc();
  try {
    void* zeros = rebuilt::reserve(size);
    reserved += size;
    return zeros;
  } catch (const rebuilt::CannotCheck&) {
    throw std::bad_alloc();
  }
}

}  // namespace

WordStates& states_of(Model& model) {
  if (!model.words) {
    model.own_words = std::make_unique<Words>(reserve_within_limit, nullptr);
    model.words = model.own_words.get();
  }
  return model.words->states;
}

void forget(WordStates& states, AnyRange range) {
  forget_bytes(states, range);
  HostMarks::for_each_table(states, range, rebuilt::give_back);
}

void say_that_there_is_no_room(Results& results) {
  results.unchecked.push_back({"reads of some stale or unset data",
                               "mapsan has too few addresses to note it; it takes at most " +
                                   caps::number(caps::kPercentOfAddressLimit) +
                                   "% of what `ulimit -v` allows"});
}

}  // namespace mapsan::word_record
