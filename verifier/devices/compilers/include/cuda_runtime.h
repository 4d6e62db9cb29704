// This folder stands in for the C headers that NVRTC lacks. It knows their functions already; these are the rest.
// Every source gets this one, as it does from nvcc.
#pragma once
#include <limits.h>
#include <math.h>
#include <stddef.h>
