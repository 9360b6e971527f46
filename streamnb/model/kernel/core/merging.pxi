# Brings two models to one reading, and their undecided features to one kind, before they are added.


cdef int reconcile(Schema ours, Schema theirs) except -1:
    """Either may change."""
    if theirs.context.revised and theirs.context.classes and not ours.context.revised:
        revise(ours)
    settle_by(ours, theirs)
    settle_by(theirs, ours)
    for feature in theirs.features.values():
        if (<Feature>feature).undecided and (<Feature>feature).name not in ours.features:
            ours.adopt(ours.create((<Feature>feature).name, UNDECIDED))
    return 0


cdef int revise(Schema schema) except -1:
    """Count a first-reading model's words and categories again, under their present spellings."""
    cdef Feature old, new
    cdef Py_ssize_t[::1] classes = np.arange(schema.context.classes, dtype=np.intp)
    schema.context.revised = True
    for old in schema.all():
        if isinstance(old, (Text, Categorical)):
            schema.drop(old)
            new = schema.create(old.name, old.kind)
            schema.adopt(new)
            new.absorb(old, classes, 1 / schema.context.clock.worth)
    return 0


cdef int settle_by(Schema schema, Schema other) except -1:
    cdef Feature feature, decider
    for feature in schema.all():
        if not feature.undecided:
            continue
        decider = other.features.get(feature.name)
        if type(decider) is Categorical:
            schema.adopt(schema.create(feature.name, "categorical"))
        elif other.knows(feature.name) and type(decider) is not Undecided:
            (<Undecided>feature).give_way(None)
            schema.drop(feature)
    return 0
