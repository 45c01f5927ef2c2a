#include "compiler/gcc/variable_list.h"

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {
namespace {

// Another file may declare a variable that several files define.
bool is_only_here(tree variable) {
  const bool is_defined_elsewhere_too = DECL_EXTERNAL(variable) || DECL_COMMON(variable) ||
                                        DECL_WEAK(variable) || DECL_ONE_ONLY(variable);
  const bool lacks_one_address = DECL_THREAD_LOCAL_P(variable) || DECL_HARD_REGISTER(variable);
  return TREE_ASM_WRITTEN(variable) && !is_defined_elsewhere_too && !lacks_one_address &&
         tree_fits_uhwi_p(DECL_SIZE_UNIT(variable));
}

}  // namespace

void list_variables() {
  if (ENABLE_OFFLOADING || seen_error() || flag_generate_lto || !asm_out_file) return;
  fprintf(asm_out_file, "\t.pushsection %s,\"aw\"\n\t.balign 8\n", kVariablesSection);
  varpool_node* node = nullptr;
  FOR_EACH_DEFINED_VARIABLE(node) {
    tree variable = node->decl;
    if (node->alias || !is_only_here(variable) || DECL_ARTIFICIAL(variable)) continue;
    const bool is_link = lookup_attribute("omp declare target link", DECL_ATTRIBUTES(variable));
    fputs("\t.quad ", asm_out_file);
    assemble_name(asm_out_file, IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(variable)));
    fprintf(asm_out_file, ", %lu, %d\n", tree_to_uhwi(DECL_SIZE_UNIT(variable)),
            is_link             ? kLinked
            : node->offloadable ? kDeclared
                                : kHostsOnly);
  }
  fputs("\t.popsection\n", asm_out_file);
}

}  // namespace mapsan::rebuilt
