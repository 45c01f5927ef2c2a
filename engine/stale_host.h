#pragma once

#include "engine/dispatch.h"

// Writes into the record of words what the host must not read, and at level access guards those bytes.
namespace mapsan::stale_host {

// Marks anew the host bytes that the device has changed last. The contents have just been compared.
void mark(Dispatch& dispatch, Mapping& mapping);
// For a step that copies, skips a copy or removes, before the runtime carries it out.
void before_step(Dispatch& dispatch, const ConstructRun& run, const Step& step);
// Ends the marks that were kept through an update to the device.
void before_kernel(Dispatch& dispatch);
// For a step that has copied back within the budget: follows the unset data that it has brought.
void after_copy_back(Dispatch& dispatch, const Plan& plan, const Step& step);
// Once the construct no longer needs the contents of the mappings that it has removed.
void keep_dropped_contents(Dispatch& dispatch, const Plan& plan);

// The host has new bytes there, or the storage is gone.
void forget(Dispatch& dispatch, HostRange range);
// The same marks serve for the bytes that a nowait construct has copied back, until it is waited for.
void mark_not_awaited(Dispatch& dispatch, const Mapped& mapped, const ByteMarks& copied,
                      OperationId operation);
void forget_not_awaited(Dispatch& dispatch, HostRange range, OperationId operation);
// And for those that a copy back has brought, until the host reads one. If it never does, the copy is
// charged as needless.
void mark_unread(Dispatch& dispatch, Mapped mapped, HostRange range, const Account& copy);
void note_read(Dispatch& dispatch, HostRange range);
void close_unread(Dispatch& dispatch);
// Tells the contents of the mappings which marks the traps have cleared.
void take_in_stores(Dispatch& dispatch);

}  // namespace mapsan::stale_host
