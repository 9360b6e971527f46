cimport cython

from streamnb.model.heads._corrections cimport Corrections
from streamnb.model.trees._boosted cimport BoostedTrees


@cython.final
cdef class CorrectedTrees(Corrections):
    cdef BoostedTrees trees
    cdef double[::1] even  # class weights that give the trees no prior of their own

    cdef void show(self) noexcept
