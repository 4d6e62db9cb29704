// Appended to the user's file. It makes the compiler write a kernel's parameter types into the PTX, where
// signature.py reads them with no GPU. It includes no header, so that NVRTC takes it too.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace verifier_probe {
// `kind` indexes KINDS in signature.py.
template <class T, bool IsEnum = __is_enum(T)> struct Of { enum { kind = IsEnum ? 1 : 0 }; };
#define VERIFIER_KIND(TYPE, KIND) template <> struct Of<TYPE> { enum { kind = KIND }; };
VERIFIER_KIND(signed char, 1) VERIFIER_KIND(short, 1) VERIFIER_KIND(int, 1) VERIFIER_KIND(long, 1)
VERIFIER_KIND(long long, 1) VERIFIER_KIND(char, 1)
VERIFIER_KIND(unsigned char, 2) VERIFIER_KIND(unsigned short, 2) VERIFIER_KIND(unsigned, 2)
VERIFIER_KIND(unsigned long, 2) VERIFIER_KIND(unsigned long long, 2)
VERIFIER_KIND(float, 3) VERIFIER_KIND(double, 3) VERIFIER_KIND(::__half, 3)
VERIFIER_KIND(bool, 4) VERIFIER_KIND(::__nv_bfloat16, 5) VERIFIER_KIND(::__nv_fp8_e4m3, 6) VERIFIER_KIND(::__nv_fp8_e5m2, 7)

// The size of a pointer's target is asked for only where its kind is known: the others may be incomplete.
template <class T, bool Known = Of<T>::kind != 0> struct Size { enum { value = 0 }; };
template <class T> struct Size<T, true> { enum { value = sizeof(T) }; };

// One number for each parameter: kind, then whether it is a pointer, then size from the second byte on.
template <class T> struct Code { enum { value = Of<T>::kind | sizeof(T) << 8 }; };
template <class T> struct Code<T *> { enum { value = Of<T>::kind | 128 | Size<T>::value << 8 }; };
template <class T> struct Code<const T *> : Code<T *> {};
template <class T> struct Code<volatile T *> : Code<T *> {};
template <class T> struct Code<const volatile T *> : Code<T *> {};

template <class F> struct Signature;
template <class... Parameters> struct Signature<void (*)(Parameters...)> {
    int codes[sizeof...(Parameters) + 1] = {Code<Parameters>::value..., -1};
};

// Deduction picks the kernel out of its overloads, as where it is called `norm` or `tanh`.
template <class... Parameters> __device__ auto pointer_to(void (*kernel)(Parameters...)) -> decltype(kernel);
}  // namespace verifier_probe

using VerifierKernel = decltype(verifier_probe::pointer_to(VERIFIER_KERNEL));

extern "C" {
__device__ VerifierKernel verifier_kernel = VERIFIER_KERNEL;
__device__ verifier_probe::Signature<VerifierKernel> verifier_signature{};
}
