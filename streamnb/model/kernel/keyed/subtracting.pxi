# Takes one key's counts out of the shared model, or one value out of a feature.


def subtract(Kernel kernel, dict part):
    """`part` is what engine/keys/counts.pxi lists."""
    cdef Statistics model = kernel.model
    cdef Py_ssize_t c, k
    cdef Feature feature
    with kernel.lock:
        factor = model.clock.conversion(part["epoch"])
        features = {feature_code(feature.name): feature for feature in model.schema.all()}
        classes = [(k, model.classes.find(label)) for k, label in enumerate(part["labels"])]
        classes = [(k, c) for k, c in classes if c >= 0]
        for code, kind, row, lines, ranges in part["entries"]:
            feature = features.get(code)
            if feature is not None and feature.undecided:
                feature = (<Undecided>feature).words
            for k, c in classes if feature is not None else ():
                subtract_entry(feature, kind, row, c, lines[:, k], ranges, factor)
        for k, c in classes:
            model.classes.weights.remove(0, c, part["weights"][k] * factor)
        model.events = max(0, model.events - part["events"])
        sweep(model, features.values(), [c for _, c in classes])


cdef int subtract_entry(
    Feature feature, str kind, Py_ssize_t row, Py_ssize_t c, sums, ranges, double factor
) except -1:
    cdef double w = sums[0] * factor
    if kind == "number" and type(feature) is Gaussian and w:
        subtract_moments(feature, c, w, sums[1], sums[2] * factor)
    elif kind == "bin" and type(feature) is LearnedBins:
        for (low, high), w in zip(ranges, sums * factor):
            feature.hold((low + high) / 2)
            if w and (<Counted>feature).cell >= 0:
                feature.unlearn(c, w)
    elif kind == "text" and isinstance(feature, Text):
        (<Text>feature).totals.remove(MESSAGES, c, w)
        (<Text>feature).totals.remove(WORDS, c, sums[1] * factor)
    elif kind == "word" and isinstance(feature, Text) and has_row((<Text>feature).vocabulary, row):
        (<Text>feature).counts.remove(row, c, w)
        if (<Text>feature).counts.total(row) == 0:
            (<Text>feature).vocabulary.release(row)
    elif kind == "value" and row >= 0 and has_cell(feature, row):
        (<Counted>feature).cell = row
        feature.unlearn(c, w)
    return 0


cdef bint has_row(Vocabulary vocabulary, Py_ssize_t row) except -1:
    return row < len(vocabulary.keys) and vocabulary.keys[row] is not None


cdef bint has_cell(Feature feature, Py_ssize_t row) except -1:
    if type(feature) is FixedBins:
        return row < (<FixedBins>feature).used.shape[0] and (<FixedBins>feature).used[row]
    return type(feature) is Categorical and has_row((<Categorical>feature).vocabulary, row)


cdef int subtract_moments(Gaussian feature, Py_ssize_t c, double n, double mean, double m2) except -1:
    """Chan's formula backwards: their M2 comes off, and their mean leaves as one heavy event."""
    if feature.epoch != feature.context.clock.epoch:
        feature.convert()
    feature.moments[SLACK, c] += 16 * EPSILON * feature.moments[M2, c]
    feature.moments[M2, c] = fmax(0, feature.moments[M2, c] - m2)
    feature.hold(mean)
    return feature.unlearn(c, n)


cdef int sweep(Statistics model, features, list classes) except -1:
    """Drop those of these features and classes of which nothing is left."""
    cdef Feature feature
    cdef Py_ssize_t c
    gone = {c for c in classes if model.classes.weights.cells[0, c] == 0}
    if gone:
        keep = [c for c in range(model.context.classes) if c not in gone]
        model.arrange(keep)
        model.classes.set_labels([model.classes.labels[c] for c in keep])
    for feature in features:
        if not model.context.classes or feature.is_empty():
            model.schema.drop(feature)
    model.schema.begin()
    model.context.changes += 1
    return 0


def drop_value(Kernel kernel, name, value):
    """Forget one value of a category. Gives the row that this frees, or None."""
    cdef Statistics model = kernel.model
    cdef Categorical feature
    cdef Py_ssize_t c, row
    with kernel.lock:
        found = model.schema.features.get(name)
        if type(found) is not Categorical:
            return None
        feature = found
        row = feature.vocabulary.exact(feature.as_learned(spelling.category(value)))
        if row < 0:
            return None
        if feature.member >= 0:  # a dependence has counts of it too, so it only loses its name
            feature.vocabulary.release(row)
            feature.vocabulary.free.pop()
            feature.vocabulary.keys[row] = nameless = f"(erased {row})"
            feature.vocabulary.rows[nameless] = row
            model.context.spent += bytes_of(nameless)
            return None
        feature.counts.touch(row)
        for c in range(model.context.classes):
            feature.seen.remove(0, c, feature.counts.cell(row, c))
            feature.counts.put(row, c, 0)
        feature.release(row)
        model.context.changes += 1
        return row
