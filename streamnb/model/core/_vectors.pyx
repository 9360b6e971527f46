"""Arithmetic on rows of numbers, written so that the compiler can use the vector units.

A function that returns `vectorised` is compiled for several of them, and the loader picks the
best that the processor has. They all round alike, as nothing is fused or reordered. Its loops
take plain pointers: through a memoryview, the compiler would reload the strides at each step.
"""

from cpython.mem cimport PyMem_Realloc
from libc.math cimport INFINITY, M_LOG2E, M_SQRT1_2
from libc.stdint cimport uint64_t

import numpy as np


cdef vectorised fold_by_vectors(
    Out products, const double* factors, Out logs, double power, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t c, outside = 0
    for c in range(size):
        outside += (products[c] * factors[c] <= 1e-150) | (products[c] * factors[c] >= 1e150)
    if outside:
        for c in range(size):
            products[c] = folded(products[c], factors[c], &logs[c], power)
    else:
        for c in range(size):
            products[c] *= factors[c]


cdef void fold_long_row(
    double* products, const double* factors, double* logs, double power, Py_ssize_t size
) noexcept nogil:
    """Other modules reach it through a pointer, whose type cannot be `vectorised`."""
    fold_by_vectors(products, factors, logs, power, size)


cdef void* resized(void* memory, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if memory is NULL:
        raise MemoryError
    return memory


cdef object rearranged(array, keep, Py_ssize_t width):
    """A copy whose last axis holds the classes in `keep`, then zeros up to `width`."""
    old = np.asarray(array)
    new = np.zeros((*old.shape[:old.ndim - 1], width), old.dtype)
    new[..., :len(keep)] = old[..., keep]
    return new


cdef object lengthened(array, Py_ssize_t length):
    old = np.asarray(array)
    new = np.zeros((length, *old.shape[1:]), old.dtype)
    new[:len(old)] = old[:length]
    return new


cdef object aligned(array):
    """A copy that begins at a cache line."""
    old = np.asarray(array)
    room = np.zeros(old.nbytes + 64, np.uint8)
    new = room[-room.ctypes.data % 64:][:old.nbytes].view(old.dtype).reshape(old.shape)
    new[...] = old
    return new


# Logarithms and exponentials of whole rows. The C library's take one number at a time, which made
# them the largest cost of a model with many classes. These agree with it to the last bit or two.


cdef inline double from_bits(uint64_t pattern) noexcept nogil:
    cdef Bits bits
    bits.pattern = pattern
    return bits.number


# ln 2 in two parts. The first has few digits, so its product with an exponent is exact.
cdef extern from *:
    const double LN2_HEAD "0.693145751953125"
    const double LN2_TAIL "1.4286068203094173e-06"
    const double ROUNDER "6755399441055744.0"  # 1.5 * 2^52: adding it leaves an integer in the bits


cdef vectorised logs_by_vectors(Out values, Py_ssize_t size) noexcept nogil:
    """With x = 2^k * m and m within a factor of sqrt(2) of 1, ln m = 2 atanh((m - 1) / (m + 1))."""
    cdef Py_ssize_t i
    cdef uint64_t pattern, exponent
    cdef double x, k, f, s, z, z2, z4, series
    for i in range(size):
        x = values[i]
        pattern = bits_of(x * (18446744073709551616.0 if x < 1e-300 else 1))  # 2^64 lifts denormals
        exponent = (pattern + (bits_of(1) - bits_of(M_SQRT1_2))) >> 52
        k = (from_bits(bits_of(ROUNDER) + exponent) - ROUNDER) - (1087.0 if x < 1e-300 else 1023.0)
        f = from_bits(pattern - (exponent << 52) + bits_of(1)) - 1
        s = f / (2 + f)
        z = s * s
        z2 = z * z
        z4 = z2 * z2
        series = ((2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9))) + z4 * (
            ((2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17)))
            + z4 * (2.0 / 19 + z * (2.0 / 21))
        )
        f = k * LN2_HEAD + (f - (s * (f - z * series) - k * LN2_TAIL))
        values[i] = f if x > 0 else -INFINITY


cdef vectorised exps_by_vectors(Out values, Py_ssize_t size) noexcept nogil:
    """With x = k ln 2 + r, e^x is 2^k times Taylor's series in r."""
    cdef Py_ssize_t i
    cdef double x, k, r, r2, r4, series, power
    for i in range(size):
        x = 0 if values[i] < -746 else values[i]
        k = x * M_LOG2E + ROUNDER
        power = from_bits((bits_of(k) + (1023 + 64)) << 52)  # 2^(k + 64), as 2^k may be denormal
        k -= ROUNDER
        r = (x - k * LN2_HEAD) - k * LN2_TAIL
        r2 = r * r
        r4 = r2 * r2
        series = ((1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))) + r4 * (
            ((1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880)))
            + r4 * (
                (1.0 / 3628800 + r * (1.0 / 39916800.0))
                + r2 * (1.0 / 479001600.0 + r * (1.0 / 6227020800.0))
            )
        )
        x = (1 + (r + r2 * series)) * power * (1.0 / 18446744073709551616.0)
        values[i] = 0 if values[i] < -746 else x


cdef void logs_by_series(double* values, Py_ssize_t size) noexcept nogil:
    logs_by_vectors(values, size)


cdef void exps_by_series(double* values, Py_ssize_t size) noexcept nogil:
    exps_by_vectors(values, size)
