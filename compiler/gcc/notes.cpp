#include "compiler/gcc/notes.h"

#include "compiler/gcc/accesses.h"
#include "compiler/gcc/fortran_objects.h"
#include "compiler/gcc/item_names.h"

namespace mapsan::rebuilt {
namespace {

// For OpenMP, in the kinds that it passes to libgomp.
constexpr bool kMarksImplicitMaps = BUILDING_GCC_MAJOR >= 12;

// The clauses that GCC has added and that have no note yet, with their variables.
std::map<tree, std::string> implicit_clauses;
decltype(lang_hooks.decls.omp_finish_clause) finish_clause = nullptr;

// GCC makes the same clause for a pointer that a kernel only uses.
bool is_section(tree clause) {
  return OMP_CLAUSE_MAP_MAYBE_ZERO_LENGTH_ARRAY_SECTION(clause) &&
         !implicit_clauses.contains(clause);
}

struct Notes {
  void add(NoteKind kind, tree address) {
    text += directive_note(kind, std::to_string(int_size_in_bytes(TREE_TYPE(TREE_TYPE(address)))));
    addresses.push_back(address);
  }

  std::string text;
  std::vector<tree> addresses;
};

// A member of a common block stands for a part of the block.
void note_update(tree clause, Notes& notes) {
  tree item = OMP_CLAUSE_DECL(clause);
  if (VAR_P(item) && DECL_HAS_VALUE_EXPR_P(item)) item = unshare_expr(DECL_VALUE_EXPR(item));
  tree whole = TREE_CODE(item) == COMPONENT_REF && VAR_P(OMP_CLAUSE_DECL(clause))
                   ? TREE_OPERAND(item, 0)
                   : item;
  const gomp_map_kind kind = OMP_CLAUSE_MAP_KIND(clause);
  if (!VAR_P(whole) || !is_global_var(whole) || DECL_THREAD_LOCAL_P(whole) ||
      int_size_in_bytes(TREE_TYPE(item)) <= 0 || GOMP_MAP_POINTER_P(kind) ||
      kind == GOMP_MAP_TO_PSET || kind == GOMP_MAP_FIRSTPRIVATE_POINTER)
    return;
  TREE_ADDRESSABLE(whole) = 1;
  notes.add(GOMP_MAP_COPY_TO_P(kind) ? kUpdatesDeviceNote : kUpdatesHostNote,
            build_fold_addr_expr(item));
}

// A construct gets only the data of such an argument, in a variable that is named after it.
void note_assumed_shape(const Statement& construct, Notes& notes) {
  if (construct.is_in_parallel_code()) return;
  for (tree each = DECL_ARGUMENTS(current_function_decl); each; each = DECL_CHAIN(each)) {
    if (!is_pointer(each) || !is_descriptor(TREE_TYPE(TREE_TYPE(each)))) continue;
    const std::string data = std::string(name_of(each)) + ".0";
    tree clause = construct.clauses();
    while (clause &&
           (OMP_CLAUSE_CODE(clause) != OMP_CLAUSE_MAP || name_of(OMP_CLAUSE_DECL(clause)) != data))
      clause = OMP_CLAUSE_CHAIN(clause);
    if (clause || gimple_omp_target_kind(construct.code) == GF_OMP_TARGET_KIND_UPDATE)
      notes.add(kAssumedShapeNote, each);
  }
}

// GCC maps it just as one that is in no clause.
bool is_private_number(tree clause) {
  tree scalar = OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_FIRSTPRIVATE
                    ? scalar_in(OMP_CLAUSE_DECL(clause))
                    : nullptr;
  return scalar && (is_reference(scalar) || !is_pointer(scalar));
}

std::string note_on_section(tree clause) {
  // The section's pointer comes next.
  tree next = OMP_CLAUSE_CHAIN(clause);
  return is_section(clause) && next && OMP_CLAUSE_CODE(next) == OMP_CLAUSE_MAP
             ? directive_note(kSectionNote, path_of(OMP_CLAUSE_DECL(next)))
             : "";
}

// For Fortran this mends the clauses too.
Notes notes_of(const Outline& outline, const Statement& construct) {
  constexpr unsigned kUnifiedSharedMemory = 0x20;
  constexpr unsigned kSelfMaps = 0x400;
  Notes notes;
  if ((omp_requires_mask & (kUnifiedSharedMemory | kSelfMaps)) != 0)
    notes.text += directive_note(kUnifiedMemoryNote);
  const bool is_update = gimple_omp_target_kind(construct.code) == GF_OMP_TARGET_KIND_OACC_UPDATE;
  for (tree each = construct.clauses(); each; each = OMP_CLAUSE_CHAIN(each)) {
    if (OMP_CLAUSE_CODE(each) == OMP_CLAUSE_MAP)
      is_update ? note_update(each, notes) : void(notes.text += note_on_section(each));
    const auto implicit = implicit_clauses.extract(each);
    if (implicit && (is_gimple_omp_oacc(construct.code) || !kMarksImplicitMaps))
      notes.text += directive_note(kImplicitNote, implicit.mapped());
    if (!implicit && is_gimple_omp_oacc(construct.code) && is_private_number(each))
      notes.text += directive_note(kImplicitNote, path_of(OMP_CLAUSE_DECL(each)));
  }
  if (construct.is_kernel()) notes.text += lost_scalar_notes(outline, construct);
  if (!lang_GNU_Fortran()) return notes;
  note_assumed_shape(construct, notes);
  if (!construct.is_kernel()) return notes;
  notes.text += map_whole_objects(construct);
  drop_unused_frame(construct);
  copy_scalar_arguments(construct);
  return notes;
}

tree list_of(Addition& added, const std::vector<tree>& addresses) {
  if (addresses.empty()) return null_pointer_node;
  tree list = added.variable(build_array_type_nelts(pointer_sized_int_node, addresses.size()));
  TREE_ADDRESSABLE(list) = 1;
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    tree element =
        build4(ARRAY_REF, pointer_sized_int_node, list, size_int(index), nullptr, nullptr);
    added.add(gimple_build_assign(element, added.word(addresses[index])));
  }
  return build_fold_addr_expr(list);
}

}  // namespace

// Nothing else tells such a clause from one that the user has written.
void watch_implicit_clauses() {
  finish_clause = std::exchange(lang_hooks.decls.omp_finish_clause,
                                [](tree clause, gimple_seq* before, bool is_openacc) {
                                  if (OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_MAP ||
                                      OMP_CLAUSE_CODE(clause) == OMP_CLAUSE_FIRSTPRIVATE)
                                    implicit_clauses[clause] = path_of(OMP_CLAUSE_DECL(clause));
                                  finish_clause(clause, before, is_openacc);
                                });
}

void add_directive_notes(const Outline& outline) {
  for (const Statement& each : outline.all()) {
    if (!is_a<gomp_target*>(each.code)) continue;
    const Notes notes = notes_of(outline, each);

    tree text = text_constant(notes.text);
    tree type = build_function_type_list(void_type_node, TREE_TYPE(text), ptr_type_node, nullptr);
    Addition added(each, Addition::kBefore);
    tree addresses = list_of(added, notes.addresses);
    added.add(gimple_build_call(declare(kDirectiveSymbol, type), 2, text, addresses));
  }
}

}  // namespace mapsan::rebuilt
