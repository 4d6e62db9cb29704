"""Run under the simulator by test_cublas.py. It holds cuBLAS's routines to NumPy, in the type that its argument names."""

import ctypes
import itertools
import sys

import numpy as np

PREFIX = sys.argv[1]
DTYPE = np.dtype({"S": "f4", "D": "f8", "C": "c8", "Z": "c16"}[PREFIX])
IS_COMPLEX, REAL = DTYPE.kind == "c", np.finfo(DTYPE).dtype
ALPHA, BETA = (np.array([value if IS_COMPLEX else value.real], DTYPE) for value in (2 - 1j, -0.5 + 3j))
OPERATIONS = (lambda a: a, np.transpose, lambda a: a.conj().T)
M, N, K, LEADING = 5, 3, 4, 7
RANDOM = np.random.default_rng(0)
runtime, blas, handle = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p()
assert not blas.cublasCreate_v2(ctypes.byref(handle))


def managed(count, dtype):
    address, size = ctypes.c_void_p(), count * np.dtype(dtype).itemsize
    assert not runtime.cudaMallocManaged(ctypes.byref(address), ctypes.c_size_t(size), 1)
    return np.frombuffer((ctypes.c_char * size).from_address(address.value), dtype)


def matrix(rows, columns):
    whole = managed(LEADING * columns, DTYPE)
    whole[:] = RANDOM.normal(size=whole.size) + (1j * RANDOM.normal(size=whole.size) if IS_COMPLEX else 0)
    return whole.reshape(columns, LEADING).T[:rows]


def operand(rows, columns, operation):
    return matrix(columns, rows) if operation else matrix(rows, columns)


def triangle(size, is_upper, is_unit=False):
    """As it is stored, with NaN wherever cuBLAS must not read, and as it is meant."""
    stored, keep = matrix(size, size), np.triu if is_upper else np.tril
    stored += 4 * np.eye(size)
    meant = keep(stored)
    stored[keep(np.ones((size, size))) == 0] = np.nan
    if is_unit:
        np.fill_diagonal(meant, 1)
        np.fill_diagonal(stored, np.nan)
    return stored, meant


def call(name, *arguments):
    passed = [ctypes.c_void_p(each.ctypes.data) if isinstance(each, np.ndarray) else each for each in arguments]
    assert not getattr(blas, name if name.startswith("cublas") else f"cublas{PREFIX}{name}")(handle, *passed), name
    assert not runtime.cudaDeviceSynchronize()


def expect(result, expected, name, *arguments):
    call(name, *arguments)
    room = 200 * np.finfo(DTYPE).eps
    np.testing.assert_allclose(result, expected, rtol=room, atol=room, err_msg=f"{name}{arguments[:4]}")


def general():
    for op_a, op_b in itertools.product(range(3), repeat=2):
        a, b, c = operand(M, K, op_a), operand(K, N, op_b), matrix(M, N)
        expected = ALPHA * OPERATIONS[op_a](a) @ OPERATIONS[op_b](b) + BETA * c
        expect(c, expected, "gemm_v2", op_a, op_b, M, N, K, ALPHA, a, LEADING, b, LEADING, BETA, c, LEADING)
    a, x, y = matrix(M, N), matrix(M, 1), matrix(N, 1)
    expect(y, ALPHA * a.conj().T @ x + BETA * y, "gemv_v2", 2, M, N, ALPHA, a, LEADING, x, 1, BETA, y, 1)


def symmetric(name, mirrored):
    for is_right, is_upper in itertools.product(range(2), repeat=2):
        (a, half), b, c = triangle(N if is_right else M, is_upper), matrix(M, N), matrix(M, N)
        whole = half + mirrored(half)
        np.fill_diagonal(whole, whole.diagonal() / 2)
        expected = ALPHA * (b @ whole if is_right else whole @ b) + BETA * c
        expect(c, expected, name, is_right, is_upper, M, N, ALPHA, a, LEADING, b, LEADING, BETA, c, LEADING)


def rank_k(name, mirror, alpha, beta):
    for is_upper, op in itertools.product(range(2), (0, mirror)):
        a, (c, _) = operand(M, K, op), triangle(M, is_upper)
        expected = alpha * OPERATIONS[op](a) @ OPERATIONS[mirror](OPERATIONS[op](a)) + beta * c
        if mirror == 2:
            np.fill_diagonal(expected, expected.diagonal().real)
        expect(c, expected, name, is_upper, op, M, K, alpha, a, LEADING, beta, c, LEADING)


def triangular():
    for form in itertools.product(range(2), range(2), range(3), range(2)):
        is_right, is_upper, op, is_unit = form
        (a, meant), b, c = triangle(N if is_right else M, is_upper, is_unit), matrix(M, N), matrix(M, N)
        meant, given = OPERATIONS[op](meant), (*form, M, N, ALPHA)
        expect(c, ALPHA * (b @ meant if is_right else meant @ b), "trmm_v2", *given, a, LEADING, b, LEADING, c, LEADING)
        solved = ALPHA * (b @ np.linalg.inv(meant) if is_right else np.linalg.inv(meant) @ b)
        c[:], table = b, managed(2, np.uint64)
        table[:] = a.ctypes.data, c.ctypes.data
        expect(b, solved, "trsm_v2", *given, a, LEADING, b, LEADING)
        expect(c, solved, "trsmBatched", *given, table, LEADING, table[1:], LEADING, 1)


def vectors():
    x, y, result = matrix(M, 1), matrix(M, 1), np.zeros(1, DTYPE)
    expect(y, ALPHA * x + y, "axpy_v2", M, ALPHA, x, 1, y, 1)
    expect(x, y.copy(), "swap_v2", M, x, 1, y, 1)
    expect(result, np.vdot(x, y), "dotc_v2" if IS_COMPLEX else "dot_v2", M, x, 1, y, 1, result)
    name, norm = {"C": "cublasScnrm2_v2", "Z": "cublasDznrm2_v2"}.get(PREFIX, "nrm2_v2"), np.zeros(1, REAL)
    expect(norm, np.linalg.norm(x), name, M, x, 1, norm)


general()
symmetric("symm_v2", np.transpose)
rank_k("syrk_v2", 1, ALPHA, BETA)
triangular()
vectors()
if IS_COMPLEX:
    symmetric("hemm_v2", OPERATIONS[2])
    rank_k("herk_v2", 2, ALPHA.real.copy(), BETA.real.copy())
