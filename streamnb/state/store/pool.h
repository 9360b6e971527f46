// The memory of the stores' pages. Rows are looked up all over it, so once there is much it
// comes in huge pages, which spare most walks of the page tables. A block that is
// given back is kept for the next page, and the stores' budgets bound how many there are.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
constexpr size_t BLOCK_BYTES = 0;  // none is pooled, so each is watched
#else
constexpr size_t BLOCK_BYTES = 1 << 14;
#endif
constexpr size_t CHUNK_BYTES = 1 << 21;

static std::mutex pool_lock;
static std::vector<char*> spare_blocks;
static size_t chunks = 0;

static inline char* allocated(void* memory) {
    if (!memory) throw std::bad_alloc();
    return static_cast<char*>(memory);
}

static inline char* take_block(size_t size) {
    if (size != BLOCK_BYTES) return allocated(std::malloc(size));
    std::lock_guard<std::mutex> held(pool_lock);
    if (spare_blocks.empty()) {
        spare_blocks.reserve((chunks + 1) * (CHUNK_BYTES / size));  // so `give_back` cannot fail
        char* chunk = allocated(std::aligned_alloc(CHUNK_BYTES, CHUNK_BYTES));
#ifdef MADV_HUGEPAGE
        if (chunks) madvise(chunk, CHUNK_BYTES, MADV_HUGEPAGE);
#endif
        chunks++;
        for (size_t at = CHUNK_BYTES; at; at -= size) spare_blocks.push_back(chunk + at - size);
    }
    char* block = spare_blocks.back();
    spare_blocks.pop_back();
    return block;
}

static inline void give_back(char* block, size_t size) {
    if (size != BLOCK_BYTES) return std::free(block);
    std::lock_guard<std::mutex> held(pool_lock);
    if (block) spare_blocks.push_back(block);
}
