# An entity's run of like labels. It is all inline, so there is no module to build.

cdef enum:
    SHORT_RUN = 4  # one that is shorter may lie between two wrong labels


cdef struct Run:
    double length, label, began


cdef struct BrokenRun:  # the last long run, as it would be if the labels that broke it were corrected
    Run run
    double broken_at, odd_labels


cdef inline void extend(Run* run, BrokenRun* broken, Py_ssize_t label, double now) noexcept nogil:
    """`broken` is NULL where labels are not corrected."""
    if broken != NULL and run.length and run.label != label:
        if run.length >= SHORT_RUN or not broken.odd_labels:
            broken.run, broken.broken_at, broken.odd_labels = run[0], now, 0
    if broken != NULL and (broken.odd_labels or (run.length and run.label != label)):
        broken.run.length += 1
        broken.odd_labels += label != broken.run.label
    if not run.length or run.label != label:
        run[0] = Run(0, label, now)
    run.length += 1


cdef inline bint mend(Run* run, BrokenRun* broken, Py_ssize_t label, double came_at) noexcept nogil:
    """A label that came then has been corrected to this one. False if it was not one that broke the run."""
    if broken == NULL or not broken.odd_labels or label != broken.run.label or came_at < broken.broken_at:
        return False
    broken.odd_labels -= 1
    if not broken.odd_labels:
        run[0] = broken.run
    return True
