# Logarithms and exponentials of whole rows. The C library's take one number at a time, which made
# them the largest cost of a model with many classes. These agree with it to the last bit or two.

cdef union Bits:
    double number
    uint64_t pattern


cdef inline double from_bits(uint64_t pattern) noexcept nogil:
    cdef Bits bits
    bits.pattern = pattern
    return bits.number


cdef inline uint64_t bits_of(double number) noexcept nogil:
    cdef Bits bits
    bits.number = number
    return bits.pattern


# ln 2 in two parts. The first has few digits, so its product with an exponent is exact.
cdef extern from *:
    const double LN2_HEAD "0.693145751953125"
    const double LN2_TAIL "1.4286068203094173e-06"
    const double ROUNDER "6755399441055744.0"  # 1.5 * 2^52: adding it leaves an integer in the bits


cdef vectorised logs_by_series(Out values, Py_ssize_t size) noexcept nogil:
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


cdef vectorised exps_by_series(Out values, Py_ssize_t size) noexcept nogil:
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
