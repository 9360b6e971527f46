from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef extern from "streamnb/state/store/timers.h" nogil:
    cdef struct Timer:
        double time
        uint64_t serial
        int64_t page
        uint32_t offset

    cdef cppclass Timers:
        bint empty()
        const Timer& top()
        void push(const Timer&) except +
        void add(double time, uint64_t serial, int64_t page, uint32_t offset) except +
        void pop()
        void replace_top(const Timer&)
        void clear()
        size_t size()
        void drop_before(int64_t page)

    bint is_earlier(const Timer&, const Timer&)
