#pragma once
typedef unsigned int uint;  // from <sys/types.h>, which nvcc includes on Linux
namespace std {
using ::size_t; using ::ptrdiff_t;
}
