# The shape of what `explain_one` gives.


cdef Py_ssize_t runner_up(double* logs, Py_ssize_t size, Py_ssize_t winner) noexcept:
    logs[winner] = -INFINITY
    cdef Py_ssize_t rival = highest(logs, size)
    return rival + (rival == winner)  # where all others are impossible


cdef dict explanation(list labels, double prior, list reasons):
    """`labels` are the winner and its rival, as far as they exist."""
    points = {}
    for name, amount in reasons:
        points[name] = points.get(name, 0.0) + amount
    winner = labels[0] if labels else None
    rival = labels[1] if len(labels) > 1 else None
    features = dict(sorted(points.items(), key=strength))
    return {"prediction": winner, "versus": rival, "prior": prior, "features": features}


def strength(reason):
    return -abs(reason[1])
