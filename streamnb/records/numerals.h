// Between doubles and decimal text, exactly and whatever the locale.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

constexpr double EXACT_INTEGERS = 9007199254740992.0;  // a double holds every integer below 2^53

// Reads the likes of -12.5, if one exact division gives the nearest double. Gives where the number
// ends, or null. `whole` is where its whole part ends.
static inline const char* past_short_number(
    const char* start, const char* end, double* number, const char** whole
) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
    const bool negative = start < end && *start == '-';
    const char *first = start + negative, *at = first;
    uint64_t digits = 0;
    for (; at < end && uint8_t(*at - '0') < 10; at++) digits = 10 * digits + (*at - '0');
    if (at == first) return nullptr;
    *whole = at;
    if (at < end && *at == '.') {
        for (at++; at < end && uint8_t(*at - '0') < 10; at++) digits = 10 * digits + (*at - '0');
        if (at == *whole + 1) return nullptr;
    }
    if (at - first > 19 || digits >> 53) return nullptr;
    const double size = at == *whole ? int64_t(digits) : int64_t(digits) / powers[at - *whole - 1];
    *number = negative ? -size : size;
    return at;
}

// Whether all of the text spells a finite number. A library that lacks from_chars for doubles
// reads only short ones here, which leaves the rest to Python.
static inline bool read_double(const char* start, const char* end, double* number) {
    const char* whole;
    if (past_short_number(start, end, number, &whole) == end) return true;
#ifdef __cpp_lib_to_chars
    auto result = std::from_chars(start, end, *number);
    return result.ec == std::errc() && result.ptr == end && std::isfinite(*number);
#else
    return false;
#endif
}

// The eight digits of a number below 10^8, with the first in the lowest byte. They are split in
// halves side by side, as a loop on them would often be mispredicted.
static inline uint64_t eight_digits(uint32_t number) {
    uint64_t fours = number / 10000 | uint64_t(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t twos = high | (fours - 100 * high) << 16;
    high = (twos * 103 >> 10) & 0x000F000F000F000F;
    return high | (twos - 10 * high) << 8;
}

// These two need room for 32 bytes, and give how many they wrote.
static inline int write_integer(char* out, int64_t number) {
    if (number <= 0 || number >= 100000000 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return std::to_chars(out, out + 32, number).ptr - out;
    const uint64_t digits = eight_digits(number);
    const int zeros = __builtin_ctzll(digits) / 8;
    const uint64_t text = (digits | 0x3030303030303030) >> 8 * zeros;
    std::memcpy(out, &text, 8);
    return 8 - zeros;
}

// The shortest text that reads back the same, and never as an integer.
static inline int write_double(char* out, double number) {
    char* end = std::to_chars(out, out + 30, number).ptr;
    for (char* at = out; at < end; at++)
        if (*at == '.' || *at == 'e') return end - out;
    end[0] = '.', end[1] = '0';
    return end + 2 - out;
}
