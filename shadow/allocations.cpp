#include "shadow/allocations.h"

namespace mapsan {

void Allocations::add(Allocation allocation) {
  allocation.serial = next_serial_++;
  blocks_.insert_or_assign(allocation.range.begin, allocation);
}

}  // namespace mapsan
