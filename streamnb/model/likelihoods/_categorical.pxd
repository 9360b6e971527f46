cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport CountTable
from streamnb.model.likelihoods._feature cimport CountedFeature, Feature

cdef list tokens(ModelContext context, str text)
cdef object one_word(ModelContext context, word)
cdef Py_ssize_t bytes_of(key) except -1
cdef object not_one_value(ModelContext context, name, value)


@cython.final
cdef class Vocabulary:
    cdef ModelContext context
    cdef object name
    cdef Py_ssize_t cap
    cdef dict rows
    cdef list keys  # by row; None where unlearning has freed one
    cdef list free
    cdef Py_ssize_t overflow_row
    cdef int64_t overflows

    cdef Py_ssize_t place(self, key, CountTable counts) except -1
    cdef int release(self, Py_ssize_t row) except -1
    cdef dict export(self)
    cdef int restore(self, dict state) except -1

    cdef inline Py_ssize_t exact(self, key) except -2:
        cdef PyObject* found = PyDict_GetItemWithError(self.rows, key)
        return -1 if found is NULL else <Py_ssize_t><object>found

    cdef inline Py_ssize_t find(self, key) except -2:
        """The row that counts this key, or -1."""
        cdef Py_ssize_t row = self.exact(key)
        if row < 0 and self.overflow_row >= 0:
            if len(self.rows) > self.cap or self.context.is_full():
                return self.overflow_row
        return row


@cython.final
cdef class Categorical(CountedFeature):
    cdef Vocabulary vocabulary
    cdef dict spellings  # the text of numbers met lately; not part of the model
    cdef object key
    cdef Py_ssize_t[2] truths  # the rows of false and true, or -1 if that is not known

    cdef void inherit(self, Categorical other) noexcept
    cdef object as_learned(self, key)
    cdef object spell(self, value)
    cdef int review(self) except -1

    cdef inline bint hold_truth(self, bint value) noexcept:
        """What `read` does with a boolean, without a look-up. False if that is needed after all."""
        if self.truths[value] < 0:
            return False
        self.cell, self.key = self.truths[value], self.vocabulary.keys[self.truths[value]]
        return True


@cython.final
cdef class UndecidedFeature(Feature):
    cdef Categorical words
    cdef dict features  # the model's
    cdef bint leaving   # the value held is a count of the bag, which has no feature to replace this

    cdef int give_way(self, Feature heir) except -1
