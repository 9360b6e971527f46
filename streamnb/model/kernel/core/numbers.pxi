# Reading numbers and weights from Python objects.

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    double PyOS_string_to_double(const char* text, char** end, PyObject* overflow_error)
    bint PyUnicode_IS_ASCII(object text)
    void PyErr_Clear()

cdef double NUMBER_LIMIT = LARGEST_NUMBER
cdef double WEIGHT_LIMIT = LARGEST_WEIGHT


cdef bint parse_number(str text, double* number) except -1:
    """Read a plain decimal number. Unlike float(), refuse 1_000 and digits of other scripts."""
    cdef Py_ssize_t size
    cdef char* end
    text = text.strip()
    if not PyUnicode_IS_ASCII(text):
        return False
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    number[0] = PyOS_string_to_double(start, &end, NULL)
    if end == start:
        PyErr_Clear()
        return False
    return end == start + size


cdef double any_number(Context context, name, value) except? -1:
    cdef double number
    if isinstance(value, str):
        if parse_number(<str>str.__str__(value) if type(value) is not str else <str>value, &number):
            return number
        if not value.strip():
            return NAN
        if "," in value and (plain := spelling.ungrouped(value)):
            return float(plain)
        if value in spelling.DOUBTFUL:
            read_as_missing(context, name, value)
            return NAN
        if context.missing is not None and spelling.untyped(value) in ("true", "false"):
            return spelling.untyped(value) == "true"
    elif type(value) is not int and is_duration(context, value):
        return spelling.duration_seconds(value)
    elif isinstance(value, (int, float)) or spelling.is_number(value) or type(value) is np.bool_:
        try:
            return float(value)
        except OverflowError:
            return INFINITY
    elif spelling.is_missing(value):
        return NAN
    if name in context.declared:
        moment = spelling.written_time(value) if isinstance(value, str) else value
        if spelling.is_time(moment):
            return spelling.seconds(moment)
    raise not_a_number(context, name, value)


cdef bint is_duration(Context context, value) except -1:
    return context.revised and spelling.is_duration(value)


cdef int read_as_missing(Context context, name, word) except -1:
    """Say that a doubtful word among numbers is no value."""
    if word.strip() and context.is_news("doubtful", name):
        logger.warning(
            "feature %s holds numbers, so %s in it is read as no value. %s, or use %s",
            shown(name), shown(word),
            "Give None in its place" if context.missing is None else "Say so with --missing",
            context.declaring(name, "categorical"),
        )
    return 0


cdef object not_a_number(Context context, name, value):
    fix = "write it as a plain number, such as 1234.5"
    if spelling.is_time(spelling.written_time(value) if isinstance(value, str) else value):
        fix = f"use {context.declaring(name, 'gaussian')} to read times as seconds"
    elif context.missing is not None and isinstance(value, str):
        if not spelling.is_dressed_number(value):
            fix = "name it with --missing if it means no value"
        elif "," in value or "." in value:
            fix += " (in a CSV file, --decimal says which mark is the decimal one)"
    return bad_value(
        name, value, f"not a number: {fix}, or use {context.declaring(name, 'categorical')}"
    )


cdef object too_large(name, value):
    return bad_value(
        name, value, f"not a finite number within ±{LARGEST_NUMBER:g}: leave it out or rescale it"
    )


cdef inline double read_number(Context context, name, value) except? -1:
    """A feature's value as a double, which is NaN if the value is missing."""
    cdef double number = (
        PyFloat_AS_DOUBLE(value) if type(value) is float else any_number(context, name, value)
    )
    if fabs(number) > NUMBER_LIMIT:
        raise too_large(name, value)
    return number


cdef inline double read_amount(value) except? -1:
    """A weight or a count as a double, or NaN if it is not a valid one."""
    cdef double amount = NAN
    if type(value) is float:
        amount = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, int) or spelling.is_number(value) or type(value) is np.bool_:
        try:
            amount = float(value)
        except OverflowError:
            pass
    return amount if 0 <= amount <= WEIGHT_LIMIT else NAN


cdef inline double read_weight(w) except -1:
    cdef double weight = read_amount(w)
    if isnan(weight):
        raise EventError(f"the weight is {shown(w)}: give a number from 0 to {LARGEST_WEIGHT:g}")
    return weight
