// Catching the host's own accesses: to device memory, and to pinned or managed memory that a stream may be using.
//
// Such pages are closed, and a fault on one is a finding. The page is then opened, so that the program goes on.
#pragma once
#include "memory.h"

size_t page_size();
void watch_for_faults();
// Until the host has waited for the step that makes this access.
void close_pages(Allocation &allocation, Mode mode, const Ranges &ranges);
// After the host has waited for something.
void open_finished_pages();
// Such a call raises no signal on a closed page, so its bytes are checked beforehand.
void open_for_system_call(const void *start, size_t size, Mode mode);
void stop_watching(Allocation &allocation);
