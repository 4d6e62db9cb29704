// VERIFIER_PROBE makes the compiler write a kernel's parameter types into the PTX, where signature.py reads them.
// This comes before the user's file, out of reach of its macros, and avoids names such as T that -D may define.
// It includes no header, so that NVRTC takes it too.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace verifier_probe {
// `kind` indexes KINDS in signature.py.
template <class Type_, bool IsEnum = __is_enum(Type_)> struct Of { enum { kind = IsEnum ? 1 : 0 }; };
#define VERIFIER_KIND(TYPE, KIND) template <> struct Of<TYPE> { enum { kind = KIND }; };
VERIFIER_KIND(signed char, 1) VERIFIER_KIND(short, 1) VERIFIER_KIND(int, 1) VERIFIER_KIND(long, 1)
VERIFIER_KIND(long long, 1) VERIFIER_KIND(char, 1)
VERIFIER_KIND(unsigned char, 2) VERIFIER_KIND(unsigned short, 2) VERIFIER_KIND(unsigned, 2)
VERIFIER_KIND(unsigned long, 2) VERIFIER_KIND(unsigned long long, 2)
VERIFIER_KIND(float, 3) VERIFIER_KIND(double, 3) VERIFIER_KIND(::__half, 3)
VERIFIER_KIND(bool, 4) VERIFIER_KIND(::__nv_bfloat16, 5) VERIFIER_KIND(::__nv_fp8_e4m3, 6) VERIFIER_KIND(::__nv_fp8_e5m2, 7)

// The size of a pointer's target is asked for only where its kind is known: the others may be incomplete.
template <class Type_, bool Known = Of<Type_>::kind != 0> struct Size { enum { value = 0 }; };
template <class Type_> struct Size<Type_, true> { enum { value = sizeof(Type_) }; };

// One number for each parameter: kind, then whether it is a pointer, then size from the second byte on.
template <class Type_> struct Code { enum { value = Of<Type_>::kind | sizeof(Type_) << 8 }; };
template <class Type_> struct Code<Type_ *> { enum { value = Of<Type_>::kind | 128 | Size<Type_>::value << 8 }; };
template <class Type_> struct Code<const Type_ *> : Code<Type_ *> {};
template <class Type_> struct Code<volatile Type_ *> : Code<Type_ *> {};
template <class Type_> struct Code<const volatile Type_ *> : Code<Type_ *> {};

template <class Kernel_> struct VerifierSignature;
template <class... Parameters> struct VerifierSignature<void (*)(Parameters...)> {
    int codes[sizeof...(Parameters) + 1] = {Code<Parameters>::value..., -1};
};

// Deduction picks the kernel out of its overloads, as where it is called `norm` or `tanh`.
template <class... Parameters> __device__ auto verifier_pointer(void (*kernel)(Parameters...)) -> decltype(kernel);
}  // namespace verifier_probe

#define VERIFIER_PROBE(...)                                                            \
    using VerifierKernel = decltype(verifier_probe::verifier_pointer(__VA_ARGS__));    \
    extern "C" {                                                                       \
    __device__ VerifierKernel verifier_kernel = __VA_ARGS__;                           \
    __device__ verifier_probe::VerifierSignature<VerifierKernel> verifier_signature{}; \
    }
