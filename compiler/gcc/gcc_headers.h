#pragma once

// GCC's headers forbid some names that the standard headers use, and depend on their own order.
// clang-format off
#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/directive_notes.h"
#include "compiler/interface.h"
#include "compiler/quick_tests.h"

#include <gcc-plugin.h>
#include <bversion.h>
#include <tree.h>
#include <tree-pass.h>
#include <context.h>
#include <basic-block.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <ssa.h>
#include <stringpool.h>
#include <attribs.h>
#include <asan.h>
#include <cfganal.h>
#include <cfgloop.h>
#include <cgraph.h>
#include <diagnostic-core.h>
#include <fold-const.h>
#include <gomp-constants.h>
#include <langhooks.h>
#include <omp-general.h>
#include <omp-offload.h>
#include <output.h>
#include <tree-cfg.h>
#include <tree-eh.h>
#include <tree-into-ssa.h>
#include <varasm.h>
// clang-format on

// From builtins.h, which needs the headers of MPC and MPFR.
unsigned int get_object_alignment(tree);
