from cpython.object cimport PyObject
from libc.math cimport exp, log
from libc.stdint cimport uint64_t

cdef extern from *:
    """
    #if defined(__OPTIMIZE__) && defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"))) void
    #else
    #define VECTORISED void
    #endif
    #ifdef __GNUC__
    #define PREFETCH __builtin_prefetch
    #else
    #define PREFETCH(address)
    #endif
    """
    void prefetch "PREFETCH"(const double* address) nogil
    ctypedef void vectorised "VECTORISED"
    ctypedef double* Out "double* __restrict"  # overlaps no other argument
    ctypedef float* Floats "float* __restrict"

cdef extern from "Python.h" nogil:  # for a list that no thread changes meanwhile
    Py_ssize_t length_of "PyList_GET_SIZE"(PyObject* items)
    PyObject* item_of "PyList_GET_ITEM"(PyObject* items, Py_ssize_t i)

cdef enum:
    SHORT_ROW = 8  # on fewer numbers than this, a plain loop is faster

cdef union Bits:
    double number
    uint64_t pattern

cdef void fold_long_row(
    double* products, const double* factors, double* logs, double power, Py_ssize_t size
) noexcept nogil
cdef void* resized(void* memory, size_t size) except NULL
cdef object rearranged(array, keep, Py_ssize_t width)
cdef object lengthened(array, Py_ssize_t length)
cdef object aligned(array)
cdef void logs_by_series(double* values, Py_ssize_t size) noexcept nogil
cdef void exps_by_series(double* values, Py_ssize_t size) noexcept nogil


cdef inline void prefetch_object(const void* address, Py_ssize_t lines) noexcept nogil:
    """A wide model outgrows the cache, and then what is asked for early costs no wait."""
    cdef Py_ssize_t line
    for line in range(lines):
        prefetch(<const double*>address + 8 * line)


cdef inline double total_of(const double* values, Py_ssize_t size) noexcept nogil:
    """In four chains, as each addition must wait for the one before it."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i = 0
    while i + 4 <= size:
        a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
        i += 4
    for i in range(i, size):
        a += values[i]
    return a if size < 4 else (a + b) + (c + d)


cdef inline bint has_zero(const double* values, Py_ssize_t size) noexcept nogil:
    """Of numbers that are not negative."""
    cdef double even = values[0], odd = values[size - 1]
    cdef Py_ssize_t i
    for i in range(size // 2):
        even, odd = min(even, values[2 * i]), min(odd, values[2 * i + 1])
    return min(even, odd) == 0


cdef inline double largest(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double even = values[0], odd = values[size - 1]
    cdef Py_ssize_t i
    for i in range(size // 2):
        even, odd = max(even, values[2 * i]), max(odd, values[2 * i + 1])
    return max(even, odd)


cdef inline Py_ssize_t highest(const double* values, Py_ssize_t size) noexcept nogil:
    """The index of the largest value. The earliest wins a tie."""
    cdef Py_ssize_t c, best = 0
    for c in range(1, size):
        if values[c] > values[best]:
            best = c
    return best


cdef inline void fill(double* values, Py_ssize_t size, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        values[i] = value


cdef inline void add_scaled(
    Out sums, const double* values, Py_ssize_t size, double factor
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        sums[i] += factor * values[i]


cdef inline double folded(double product, double factor, double* logs, double power) noexcept nogil:
    """product * factor, or 1 after moving both into `logs` if the result would leave the range."""
    cdef double result = product * factor
    if 1e-150 < result < 1e150:
        return result
    logs[0] += power * (log(product) + log(factor))
    return 1


cdef inline void fold_row(
    double* products, const double* factors, double* logs, double power, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t c
    if size >= SHORT_ROW:
        fold_long_row(products, factors, logs, power, size)
    else:
        for c in range(size):
            products[c] = folded(products[c], factors[c], &logs[c], power)


cdef inline double dot(const double* left, const double* right, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t c
    for c in range(size):
        total += left[c] * right[c]
    return total


cdef inline double uniform(uint64_t* seed) noexcept nogil:
    """In [0, 1), from Knuth's MMIX generator. The same events give the same model."""
    seed[0] = seed[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return (seed[0] >> 11) * (1.0 / (1ULL << 53))


cdef inline Py_ssize_t triangle(Py_ssize_t j, Py_ssize_t i) noexcept nogil:
    return j * (j - 1) // 2 + i


cdef inline uint64_t bits_of(double number) noexcept nogil:
    cdef Bits bits
    bits.number = number
    return bits.pattern


cdef inline void take_logs(double* values, Py_ssize_t size) noexcept nogil:
    """In place, of finite numbers that are not negative."""
    cdef Py_ssize_t i
    if size >= SHORT_ROW:
        logs_by_series(values, size)
    else:
        for i in range(size):
            values[i] = log(values[i])


cdef inline void take_exps(double* values, Py_ssize_t size) noexcept nogil:
    """In place, of numbers that are not positive."""
    cdef Py_ssize_t i
    if size >= SHORT_ROW:
        exps_by_series(values, size)
    else:
        for i in range(size):
            values[i] = exp(values[i]) if values[i] else 1
