# A function that returns `vectorised` is compiled for several vector units, and the loader picks
# the best that the processor has. They all round alike, as nothing is fused or reordered. Its loops
# take plain pointers: through a memoryview, the compiler would reload the strides at each step.

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"))) void
    #else
    #define VECTORISED void
    #endif
    """
    ctypedef void vectorised "VECTORISED"
