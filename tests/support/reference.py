"""The formulas of the manual, computed from the whole list of events, with no cleverness."""

import math
from collections import Counter


def ln(p):
    return math.log(p) if p > 0 else -math.inf


def spelled(value):
    return str(int(value)) if isinstance(value, float) and value == int(value) else str(value)


def present(value):
    return value is not None and value == value


def moments(points):
    n = sum(w for _, w in points)
    anchor = points[0][0]
    mean = anchor + sum((x - anchor) * w for x, w in points) / n
    return n, mean, sum(w * (x - mean) ** 2 for x, w in points)


class Reference:
    def __init__(
        self, features=None, alpha=1.0, m=None, var_prior=1.0, priors=None, half_life=None
    ):
        self.kinds = dict(features or {})
        self.alpha, self.m, self.var_prior = alpha, m, var_prior
        self.priors, self.half_life = priors, half_life
        self.events = []

    def learn_one(self, x, y, w=1.0):
        if w == 0:
            return
        if self.half_life:
            self.events = [(x, y, w * 0.5 ** (1 / self.half_life)) for x, y, w in self.events]
        x = {name: value for name, value in x.items() if present(value)}
        for name, value in x.items():
            self.kinds.setdefault(
                name, "categorical" if isinstance(value, str | bool) else "gaussian"
            )
        self.events.append((x, y, w))

    def smoothing(self, values):
        return self.alpha if self.m is None else self.m / values

    def prior(self):
        weights = Counter()
        for _, y, w in self.events:
            weights[y] += w
        if self.priors == "uniform":
            return {y: 1 / len(weights) for y in weights}
        return {y: (self.priors or {}).get(y, w / weights.total()) for y, w in weights.items()}

    def joint_log_likelihood(self, x):
        joint = {y: ln(p) for y, p in self.prior().items()}
        for name, value in x.items():
            seen = [(e[name], y, w) for e, y, w in self.events if name in e]
            if not present(value) or not seen:
                continue
            kind = self.kinds[name]
            if isinstance(kind, list):
                seen = [(sum(cut <= v for cut in kind), y, w) for v, y, w in seen]
                value, kind = sum(cut <= value for cut in kind), "categorical"
            for label in joint:
                joint[label] += getattr(self, kind)(value, label, seen)
        return joint

    def predict_proba_one(self, x):
        joint = self.joint_log_likelihood(x)
        if joint and max(joint.values()) == -math.inf:
            joint = {y: ln(p) for y, p in self.prior().items()}
        odds = {y: math.exp(v - max(joint.values())) for y, v in joint.items()}
        return {y: v / sum(odds.values()) for y, v in odds.items()}

    @staticmethod
    def own(label, seen):
        """The class's (value, weight) pairs, or those of all classes if it has none."""
        return [(v, w) for v, y, w in seen if y == label] or [(v, w) for v, _, w in seen]

    def categorical(self, value, label, seen):
        values = {spelled(v) for v, _, _ in seen}
        if spelled(value) not in values:
            return 0
        own, alpha = self.own(label, seen), self.smoothing(len(values))
        count = sum(w for v, w in own if spelled(v) == spelled(value))
        return ln((count + alpha) / (sum(w for _, w in own) + alpha * len(values)))

    def gaussian(self, value, label, seen):
        seen = [(float(v), y, w) for v, y, w in seen]
        by_class = {y: moments(self.own(y, seen)) for _, y, _ in seen}
        total, centre, spread = moments([(v, w) for v, _, w in seen])
        pooled = sum(m2 for _, _, m2 in by_class.values()) / total or spread / total
        if pooled == 0:
            return 0
        mean, variance = centre, spread / total
        if label in by_class:
            n, mean, m2 = by_class[label]
            variance = max((m2 + self.var_prior * pooled) / (n + self.var_prior), 1e-9 * pooled)
        return -0.5 * (math.log(2 * math.pi * variance) + (float(value) - mean) ** 2 / variance)

    def word_frequencies(self, words, messages, seen):
        vocabulary = {word for message, _, _ in seen for word in message}
        for word in [word for word in words if word in vocabulary]:
            alpha = self.smoothing(len(vocabulary))
            count = sum(message.count(word) * w for message, w in messages)
            total = sum(len(message) * w for message, w in messages) + alpha * len(vocabulary)
            yield (count + alpha) / total if total else 1 / len(vocabulary)

    def multinomial(self, words, label, seen):
        return sum(map(ln, self.word_frequencies(words, self.own(label, seen), seen)))

    def complement(self, words, label, seen):
        others = [(message, w) for message, y, w in seen if y != label]
        return -sum(ln(max(p, 1e-300)) for p in self.word_frequencies(words, others, seen))

    def bernoulli(self, words, label, seen):
        own, alpha = self.own(label, seen), self.smoothing(2)
        n, total = sum(w for _, w in own), 0
        for word in {word for message, _, _ in seen for word in message}:
            alike = sum(w for message, w in own if (word in message) == (word in words))
            total += ln((alike + alpha) / (n + 2 * alpha))
        return total
