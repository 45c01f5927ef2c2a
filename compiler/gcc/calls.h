#pragma once

#include "compiler/gcc/gcc_headers.h"

// Declares the functions that the plugin calls.
namespace mapsan::rebuilt {

// All uses of a function must share one declaration.
inline tree shared(tree declaration) {
  const cgraph_node* known = cgraph_node::get_for_asmname(DECL_ASSEMBLER_NAME(declaration));
  return known ? known->decl : cgraph_node::get_create(declaration)->decl;
}

// For a function of the support library. Unless it is a leaf, no load or store is moved across its call.
inline tree declare(const std::string& name, tree type, bool is_leaf = true) {
  tree declaration = build_fn_decl(name.c_str(), type);
  DECL_VISIBILITY(declaration) = VISIBILITY_HIDDEN;
  DECL_VISIBILITY_SPECIFIED(declaration) = 1;
  if (is_leaf) DECL_ATTRIBUTES(declaration) = tree_cons(get_identifier("leaf"), nullptr, nullptr);
  return shared(declaration);
}

inline tree step_function() {
  tree word = pointer_sized_int_node;
  return declare(kStepSymbol,
                 build_function_type_list(word, unsigned_type_node, word, word, nullptr), false);
}

// For one without arguments that gives a pointer. gfortran declares few of them.
inline tree built_in(built_in_function code, const char* name, bool is_constant) {
  if (!builtin_decl_explicit_p(code)) {
    tree made = build_fn_decl(name, build_function_type_list(ptr_type_node, nullptr));
    set_decl_built_in_function(made, BUILT_IN_NORMAL, code);
    TREE_READONLY(made) = is_constant ? 1 : 0;
    set_builtin_decl(code, made, true);
  }
  return builtin_decl_explicit(code);
}

inline bool is_pointer(tree value) { return POINTER_TYPE_P(TREE_TYPE(value)); }

inline tree text_constant(const std::string& text) {
  return build_string_literal(text.size() + 1, text.c_str());
}

inline std::string_view name_of(tree declaration) {
  tree name = declaration && DECL_P(declaration) ? DECL_NAME(declaration) : declaration;
  return name && TREE_CODE(name) == IDENTIFIER_NODE ? IDENTIFIER_POINTER(name) : "";
}

inline std::string_view callee_of(const gimple* call) {
  constexpr std::string_view kBuiltIn = "__builtin_";
  const std::string_view name = is_gimple_call(call) ? name_of(gimple_call_fndecl(call)) : "";
  return name.substr(name.starts_with(kBuiltIn) ? kBuiltIn.size() : 0);
}

}  // namespace mapsan::rebuilt
