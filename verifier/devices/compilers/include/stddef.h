#pragma once
// From <sys/types.h>, which nvcc includes on Linux.
typedef unsigned int uint;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
namespace std {
using ::size_t; using ::ptrdiff_t;
}
