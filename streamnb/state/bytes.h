// Writes and reads the values of a keyed store. A count takes seven bits to a byte, the lowest first.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

// As `assign`, with no call for a short text that is no longer than the one before, as most keys are.
static inline void set_text(std::string& to, const char* text, size_t size) {
    if (size > to.size() || size > 16) return (void)to.assign(text, size);
    if (size < to.size()) to.erase(size);
    char* at = &to[0];
    if (size >= 8) std::memcpy(at, text, 8), std::memcpy(at + size - 8, text + size - 8, 8);
    else if (size >= 4) std::memcpy(at, text, 4), std::memcpy(at + size - 4, text + size - 4, 4);
    else if (size) at[0] = text[0], at[size / 2] = text[size / 2], at[size - 1] = text[size - 1];
}

class ByteWriter {
    std::unique_ptr<char[]> room;
    size_t used = 0, capacity = 0;

    __attribute__((noinline)) void grow(size_t more) {
        std::unique_ptr<char[]> larger(new char[2 * (used + more) + 256]);
        if (used) std::memcpy(larger.get(), room.get(), used);
        room.swap(larger), capacity = 2 * (used + more) + 256;
    }

   public:
    void clear() { used = 0; }
    size_t size() const { return used; }
    const char* data() const { return room.get(); }
    // Room for so many bytes, of which `advance` keeps some.
    char* reserve(size_t more) {
        if (capacity - used < more) grow(more);
        return room.get() + used;
    }
    void advance(size_t more) { used += more; }
    void put(const void* data, size_t size) {
        if (size) std::memcpy(reserve(size), data, size);
        used += size;
    }
    __attribute__((always_inline)) void put_count(uint64_t number) {
        if (number < 0x80 && used < capacity) return (void)(room[used++] = static_cast<char>(number));
        put_long_count(number);
    }
    __attribute__((noinline)) void put_long_count(uint64_t number) {
        char* at = reserve(10);
        for (; number >= 0x80; number >>= 7) *at++ = static_cast<char>(number | 0x80);
        *at++ = static_cast<char>(number);
        used = at - room.get();
    }
    void put_double(double number) { put(&number, sizeof number); }
    void put_bytes(const char* data, size_t size) { put_count(size), put(data, size); }
};

struct ByteReader {
    const char *at, *end;

    const char* skip(size_t size) { return (at += size) - size; }
    uint64_t count() {
        if (!(*at & 0x80)) return *at++;
        uint64_t number = 0;
        for (int shift = 0;; shift += 7) {
            number |= static_cast<uint64_t>(*at & 0x7F) << shift;
            if (!(*at++ & 0x80)) return number;
        }
    }
    double number() {
        double number;
        std::memcpy(&number, skip(sizeof number), sizeof number);
        return number;
    }
};
