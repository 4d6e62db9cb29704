// torch's CUDA headers include this one for a type's name. A toolkit need not have it, and the simulator has no cuSOLVER.
#pragma once
#if __has_include_next(<cusolver_common.h>)
#include_next <cusolver_common.h>
#else
typedef enum { CUSOLVER_STATUS_SUCCESS } cusolverStatus_t;
#endif
