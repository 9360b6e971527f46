// Between doubles and decimal text, exactly and whatever the locale.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>

// Whether all of the text spells a finite number. A library that lacks from_chars for doubles
// reads none here, which leaves them to Python.
static inline bool read_double(const char* start, const char* end, double* number) {
#ifdef __cpp_lib_to_chars
    auto result = std::from_chars(start, end, *number);
    return result.ec == std::errc() && result.ptr == end && std::isfinite(*number);
#else
    return false;
#endif
}

// These two need room for 32 bytes, and give how many they wrote.
static inline int write_integer(char* out, int64_t number) {
    return std::to_chars(out, out + 32, number).ptr - out;
}

// The shortest text that reads back the same, and never as an integer.
static inline int write_double(char* out, double number) {
    char* end = std::to_chars(out, out + 30, number).ptr;
    for (char* at = out; at < end; at++)
        if (*at == '.' || *at == 'e') return end - out;
    end[0] = '.', end[1] = '0';
    return end + 2 - out;
}
