#pragma once

#include "compiler/gcc/outline.h"

// Tells mapsan what the calls of libgomp do not show of a directive.
namespace mapsan::rebuilt {

// notes.cpp. The first is called before any function is compiled.
void watch_implicit_clauses();
void add_directive_notes(const Outline& outline);

// lost_scalars.cpp. It may add steps to the kernel.
std::string lost_scalar_notes(const Outline& outline, const Statement& kernel);

}  // namespace mapsan::rebuilt
