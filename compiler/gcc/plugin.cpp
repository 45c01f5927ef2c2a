// The plugin for gcc, g++ and gfortran. It tests each load and store that is left after the scalar
// optimisations, at the place of GCC's own sanitizers.
#include "compiler/gcc/concurrent_loops.h"
#include "compiler/gcc/instrumenter.h"
#include "compiler/gcc/item_names.h"
#include "compiler/gcc/notes.h"
#include "compiler/gcc/steps.h"
#include "compiler/gcc/variable_list.h"

// It needs GCC's other headers first.
#include <plugin-version.h>

[[gnu::visibility("default")]] int plugin_is_GPL_compatible;

namespace mapsan::rebuilt {
namespace {

class ReadDirectives final : public gimple_opt_pass {
 public:
  ReadDirectives()
      : gimple_opt_pass({.type = GIMPLE_PASS,
                         .name = "mapsan_directives",
                         .properties_required = PROP_gimple_any},
                        g) {}

  unsigned execute(function* body) override {
    if (seen_error()) return 0;
    const Outline outline(body);
    for (const Statement& each : outline.all()) note_selected_name(each.code);
    if (lang_GNU_Fortran()) mark_concurrent_loops(outline);
    add_directive_notes(outline);
    add_openacc_steps(outline);
    add_openmp_steps(outline);
    return 0;
  }
};

class AnnounceConstructs final : public gimple_opt_pass {
 public:
  AnnounceConstructs()
      : gimple_opt_pass({.type = GIMPLE_PASS,
                         .name = "mapsan_constructs",
                         .properties_required = PROP_ssa | PROP_cfg,
                         .todo_flags_finish = TODO_update_ssa | TODO_rebuild_cgraph_edges},
                        g) {}

  unsigned execute(function* body) override { return announce_constructs(body), 0; }
};

class CheckAccesses final : public gimple_opt_pass {
 public:
  explicit CheckAccesses(bool for_optimised)
      : gimple_opt_pass({.type = GIMPLE_PASS,
                         .name = for_optimised ? "mapsan" : "mapsan_unoptimised",
                         .properties_required = PROP_ssa | PROP_cfg,
                         .todo_flags_finish = TODO_update_ssa | TODO_rebuild_cgraph_edges},
                        g),
        for_optimised_(for_optimised) {}

  opt_pass* clone() override { return new CheckAccesses(for_optimised_); }
  bool gate(function* /*body*/) override { return for_optimised_ == (optimize != 0); }
  unsigned execute(function* body) override {
    if (!lookup_attribute("naked", DECL_ATTRIBUTES(body->decl))) instrument(body);
    return 0;
  }

 private:
  bool for_optimised_;
};

}  // namespace
}  // namespace mapsan::rebuilt

[[gnu::visibility("default")]] int plugin_init(plugin_name_args* plugin,
                                               plugin_gcc_version* version) {
  using namespace mapsan::rebuilt;
#ifdef MAPSAN_FOR_ONE_COMPILER
  // The headers are the compiler's own, but conda rewrites the paths in them when it installs.
  gcc_version.configuration_arguments = version->configuration_arguments;
#endif
  if (!plugin_default_version_check(version, &gcc_version)) {
    error("mapsan%'s plugin was built for another GCC; ask %<mapsan flags%> about this compiler");
    return 1;
  }
  if ((flag_sanitize & SANITIZE_THREAD) != 0) error("%s", kOtherSanitizer);
  watch_implicit_clauses();
  register_callback(
      plugin->base_name, PLUGIN_FINISH_UNIT, [](void*, void*) { list_variables(); }, nullptr);
  register_pass_info first{new ReadDirectives, "omplower", 1, PASS_POS_INSERT_BEFORE};
  register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &first);
  register_pass_info early{new AnnounceConstructs, "ssa", 1, PASS_POS_INSERT_AFTER};
  register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &early);
  for (const bool optimised : {true, false}) {
    register_pass_info pass{new CheckAccesses(optimised), optimised ? "asan" : "asan0", 0,
                            PASS_POS_INSERT_BEFORE};
    register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  }
  return 0;
}
