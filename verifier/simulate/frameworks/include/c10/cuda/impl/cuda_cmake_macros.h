// torch's build writes this file, and its CPU build leaves it out.
#pragma once
#define C10_CUDA_BUILD_SHARED_LIBS
