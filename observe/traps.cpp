#include "observe/traps.h"

#include "observe/instructions/translator.h"
#include "observe/watchpoints/watchpoints.h"

extern "C" [[gnu::visibility("default")]] void mapsan_create_traps(void (*gate)(),
                                                                   mapsan::Traps& made) {
  made = {mapsan::make_translator(gate), mapsan::make_watchpoints()};
}
