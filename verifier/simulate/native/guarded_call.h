// Calling a spec's host function so that it cannot end the worker.
//
// After a call that failed, host code may exit, abort, or wait for a result that will never come. The reason would be
// lost with the process, so those jump back to the caller. The function's library is linked with `--wrap` for them.
#pragma once

// For the end of each call. It does not return if the host code has made very many since the simulator gave up.
void leave_if_stuck();
