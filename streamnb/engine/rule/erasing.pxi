# Takes the records of one key, entity or id out of the join.


@cython.final
cdef class Sieve:
    """It matches a record whose named cell at `place` spells `value`, and with `by_id` that id.

    With `unlearning`, a learned record that is still stored is taken back from the model.
    """

    cdef Join join
    cdef Py_ssize_t place
    cdef string value, text
    cdef bint unlearning
    cdef set ids
    cdef readonly object found  # a Counter of stages, and of "unlearned"
    # The fields and lanes of the records that went and of those that stay, and their classes.
    cdef readonly set dropped_names, kept_names, kept_classes

    def __init__(self, Join join, bytes value, Py_ssize_t place, bint by_id, bint unlearning):
        self.join, self.value, self.place, self.unlearning = join, value, place, unlearning
        self.ids, self.found = {value} if by_id else set(), Counter()
        self.dropped_names, self.kept_names, self.kept_classes = set(), set(), set()

    def run(self):
        self.join.waiting.rewrite(lambda id, time, entry: self.sift(id, time, entry, False))
        for _ in range(2):  # a held label may lie before the record that it is for
            self.join.held.rewrite(lambda id, time, entry: self.sift(id, time, entry, True))

    cdef tuple sift(self, bytes id, double time, bytes entry, bint held):
        cdef Kept kept = self.join.kept
        cdef Py_ssize_t i
        kept.load(entry, len(entry), time)
        cdef bint whole = kept.stage != LABEL and kept.rest.size
        self.text.clear()
        if kept.stage == LABEL:
            kept.unpack_origin()
            id = id or kept.source.text().encode()
        elif whole:
            kept.unpack()
            if self.place >= 0:
                append_text(self.text, &kept.event.named[self.place])
        elif kept.owner.size and self.place == self.join.codec.owner:
            self.text.assign(kept.owner.data, kept.owner.size)
        cdef bint matches = id in self.ids or self.text == self.value
        cdef set names = self.dropped_names if matches else self.kept_names
        if kept.rest.size:
            names.add(kept.verdict.lane)
        for i in range(<Py_ssize_t>kept.event.cells.size() if whole else 0):
            names.add((<Field>kept.event.cells[i].field).name)
        if not matches:
            self.kept_classes.update(kept.verdict.labels if whole else ())
            return time, entry
        if id:
            self.ids.add(id)
        cdef int stage = HELD if held else kept.stage
        self.join.counts.waiting[stage] -= 1
        self.found[STAGES[stage]] += 1
        if stage == LEARNED and whole and self.unlearning:
            self.found["unlearned"] += self.unlearn(kept)
        return None

    cdef bint unlearn(self, Kept kept) except -1:
        cdef Scorer scorer = self.join.scorer
        scorer.model.acquire()
        try:
            scorer.model.read(kept.event.row(), True)
            scorer.model.unlearn(
                kept.label, weight_of(kept.event), scorer.time_of(kept.event, kept.verdict.time)
            )
        except EventError:
            return False
        finally:
            scorer.model.release()
        return True
