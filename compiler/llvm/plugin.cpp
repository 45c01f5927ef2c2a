// The plugin for clang and Flang. It tests each load and store that is left after the scalar optimisations.
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include "compiler/interface.h"
#include "compiler/llvm/calls.h"
#include "compiler/llvm/instrumenter.h"
#include "compiler/llvm/lost_scalars.h"
#include "compiler/llvm/steps.h"

namespace mapsan::rebuilt {
namespace {

using namespace llvm;

// A module may go through a pipeline twice, and the flags may be given twice.
bool is_first_time(llvm::Module& module, StringRef step) {
  if (module.getModuleFlag(step)) return false;
  module.addModuleFlag(llvm::Module::Max, step, 1);
  return true;
}

// The optimiser must add no load that the source lacks, and the attribute of ThreadSanitizer forbids that.
struct ForbidSpeculation : PassInfoMixin<ForbidSpeculation> {
  static PreservedAnalyses run(llvm::Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!is_first_time(module, "mapsan.prepared")) return PreservedAnalyses::all();
    for (Function& function : module) {
      if (function.hasFnAttribute(Attribute::SanitizeThread) ||
          function.hasFnAttribute(Attribute::SanitizeMemory)) {
        module.getContext().emitError(kOtherSanitizer);
        break;
      }
      if (!function.isDeclaration()) function.addFnAttr(Attribute::SanitizeThread);
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

struct ReadDirectives : PassInfoMixin<ReadDirectives> {
  static PreservedAnalyses run(llvm::Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!is_first_time(module, "mapsan.directives")) return PreservedAnalyses::all();
    is_for_device(module) ? add_steps(module) : note_lost_scalars(module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

struct CheckAccesses : PassInfoMixin<CheckAccesses> {
  static PreservedAnalyses run(llvm::Module& module, ModuleAnalysisManager& /*analyses*/) {
    if (!is_first_time(module, "mapsan.checked")) return PreservedAnalyses::all();
    for (Function& function : module) {
      if (function.isDeclaration() || function.hasFnAttribute(Attribute::Naked)) continue;
      function.removeFnAttr(Attribute::Memory);
      function.addFnAttr("disable-tail-calls", "true");
      instrument(function);
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

void add_passes(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback([](ModulePassManager& passes, auto...) {
    passes.addPass(ReadDirectives());
    passes.addPass(ForbidSpeculation());
  });
  builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(CheckAccesses()); });
  // The first moves a function's conditional loads into its callers. The others remove the stores of a race.
  if (PassInstrumentationCallbacks* callbacks = builder.getPassInstrumentationCallbacks()) {
    callbacks->registerShouldRunOptionalPassCallback([](StringRef pass, const Any& /*code*/) {
      return pass != "ArgumentPromotionPass" && !pass.starts_with("OpenMPOpt");
    });
  }
}

}  // namespace
}  // namespace mapsan::rebuilt

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "mapsan", MAPSAN_VERSION, mapsan::rebuilt::add_passes};
}
