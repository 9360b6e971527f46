// A heap of timers. The earliest is on top, and of those the one that was set first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>

struct Timer {
    double time;
    uint64_t serial;
    int64_t page;
    uint32_t offset;
};

static inline bool is_earlier(const Timer& a, const Timer& b) {
    if (a.time != b.time) return a.time < b.time;
    if (a.serial != b.serial) return a.serial < b.serial;
    return a.page != b.page ? a.page < b.page : a.offset < b.offset;
}

struct IsLater {
    bool operator()(const Timer& a, const Timer& b) const { return is_earlier(b, a); }
};

struct Timers : std::priority_queue<Timer, std::vector<Timer>, IsLater> {
    void clear() { c.clear(); }

    // As `push`. Most come in order, and a copy of a timer that has just been written stalls the processor.
    void add(double time, uint64_t serial, int64_t page, uint32_t offset) {
        Timer& last = c.emplace_back();
        last.time = time, last.serial = serial, last.page = page, last.offset = offset;
        if (c.size() > 1 && is_earlier(last, c[(c.size() - 2) / 2])) std::push_heap(c.begin(), c.end(), comp);
    }

    // A page's next timer is often the earliest again, and then nothing moves.
    void replace_top(const Timer& timer) {
        size_t at = 0;
        for (size_t child = 1; child < c.size(); at = child, child = 2 * at + 1) {
            child += child + 1 < c.size() && is_earlier(c[child + 1], c[child]);
            if (!is_earlier(c[child], timer)) break;
            c[at] = c[child];
        }
        c[at] = timer;
    }

    void drop_before(int64_t page) {
        auto is_dropped = [page](const Timer& timer) { return timer.page < page; };
        c.erase(std::remove_if(c.begin(), c.end(), is_dropped), c.end());
        std::make_heap(c.begin(), c.end(), comp);
    }
};
