#pragma once

#include "engine/dispatch.h"

// Where contents are compared by their fingerprints: keeps track of the host's bytes that lack a device's changes.
namespace mapsan::stale_host {

// For a step that copies, skips a copy or removes, before the runtime carries it out.
void before_step(Dispatch& dispatch, ConstructRun& run, const Step& step);
// Once the construct no longer needs the contents of the mappings that it has removed.
void keep_dropped_contents(Dispatch& dispatch, const Plan& plan);
// The host has new bytes there, or the storage is gone.
void forget(Dispatch& dispatch, HostRange range);

// At level access on a GPU: compares the mapping, and has the host's reads of the device's changes caught. `kernel`
// has just run, or is null.
void guard_changes(Dispatch& dispatch, const Plan& plan, Mapping& mapping, const Site* kernel);

}  // namespace mapsan::stale_host
