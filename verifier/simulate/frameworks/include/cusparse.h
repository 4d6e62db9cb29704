// torch's CUDA headers include this one for a type's name. A toolkit need not have it, and the simulator has no cuSPARSE.
#pragma once
#if __has_include_next(<cusparse.h>)
#include_next <cusparse.h>
#else
typedef struct cusparseContext *cusparseHandle_t;
typedef enum { CUSPARSE_STATUS_SUCCESS } cusparseStatus_t;
#endif
