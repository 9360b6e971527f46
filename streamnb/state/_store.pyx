"""The keyed store: values by key, each with a timer. See docs/internals/architecture.md."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy, memset
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap

from streamnb.records._cells cimport hash_of

import os

cdef enum:
    PAGE_BYTES = 1 << 14  # an entry that is larger has a page to itself
    OFFSET_BITS = 11      # entries begin at multiples of 8 bytes
    PLACE_BITS = 40       # a page's number, as far as it fits, and an offset

cdef uint32_t REMOVED = 0xFFFFFFFFU

include "store/index.pxi"
include "store/log.pxi"
include "store/store.pxi"
include "store/checksum.pxi"
