// An allocator for a vector whose new elements are about to be filled: `resize` leaves them as they are.
#pragma once

#include <memory>

template <class T>
struct Uncleared : std::allocator<T> {
    template <class U>
    struct rebind {
        using other = Uncleared<U>;
    };
    void construct(T*) {}
    void construct(T* place, const T& value) { *place = value; }
};
