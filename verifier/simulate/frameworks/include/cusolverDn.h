// torch's CUDA headers include this one for a type's name. A toolkit need not have it, and the simulator has no cuSOLVER.
#pragma once
#if __has_include_next(<cusolverDn.h>)
#include_next <cusolverDn.h>
#else
typedef struct cusolverDnContext *cusolverDnHandle_t;
#endif
