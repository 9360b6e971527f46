"""The head "corrections": a small network that gives the log odds of the second class against the first.

It sees each member's evidence, which is the log ratio of its two likelihoods, each number's rank, each
bin, category or gap, and the weights of the record's entities. With more classes, the residual corrections
that it extends take its place. But a third class that comes late may be a stray label, so then they start
from nothing, and work beside it.

When labels come late, two things would mislead it. An entity's weight has by then learned from the
record's neighbours, so the network is taught with the weights that the record was scored with. And what
fits the last few old labels says little of the present, so scores come from weights that are averaged over
a third of the steps by which the labels are late.
"""

from libc.math cimport exp, log, sqrt
from libc.string cimport memcmp, memcpy, memset

from streamnb.model._protocol cimport Memo
from streamnb.model.core._context cimport ModelContext
from streamnb.model.core._counts cimport Scores
from streamnb.model.core._vectors cimport fill, lengthened
from streamnb.model.dependence._dependence cimport Dependence
from streamnb.model.heads._evidence cimport STRONGEST_RATIO
from streamnb.model.heads._network cimport FIRST_INPUT
from streamnb.model.likelihoods._feature cimport CountedFeature, Terms
from streamnb.model.likelihoods._schema cimport Schema
from streamnb.records._cells cimport WAITING, Row

import numpy as np

cdef enum:
    FIRST_MEMBER = FIRST_INPUT + EFFECTS  # each member has two inputs: its evidence and its rank
    TIDY_STEPS = 256
    PROMPT_STEPS = 64
    LATE_STEPS = 1000  # from this lag on, the average scores
    FEW_EVENTS = 50      # of the rarer class. With fewer, smoothing makes any odd value its evidence
    ENOUGH_EVENTS = 200
    PATTERNS = 8
    MOST_REPEATS = 64

cdef double EFFECT_INPUT = 3
cdef double LEAST_VARIANCE = 0.004  # of a new input's weight
cdef double ALL_VARIANCE = 0.16     # that few members share, as each of them must count for more
cdef double ALL_GAIN = 1.2
cdef double FIRST_SPREAD = 0.1
# The variance that each weight gains, for each unit of curvature. Only prompt labels can follow quick changes.
cdef double WANDER = 1e-10
cdef double PROMPT_WANDER = 1.2e-7
cdef double DECAY = 0.005    # of the hidden weights at each tidying. It halves in the first 10,000 steps
cdef double ALIKE = 0.7      # the share of their codes that two events of one burst have in common
cdef double ECHO = 0.9       # see Network.learn
cdef double FORGOTTEN = 1.0 / 500  # the chance of a label below which there is less and less of it to take back
cdef double HEAVIEST = 100   # weight of an event


cdef class Corrections(ResidualCorrections):
    def __init__(self, ModelContext context):
        self.start()
        ResidualCorrections.__init__(self, context)

    cdef int start(self) except -1:
        self.network, self.entities, self.evidence, self.lag = Network(), EntityEffects(), Evidence(), 0
        self.strengths = np.zeros((0, 2), np.float32)
        self.patterns, self.repeats = np.zeros((0, PATTERNS), np.uint8), np.zeros(PATTERNS + 1, np.int64)
        return self.network.add_inputs([0.5 / EFFECT_INPUT] * EFFECTS, LEAST_VARIANCE, 0)

    cdef int arrange(self, keep) except -1:
        if self.context.classes > len(keep) and keep[:2] != [0, 1]:
            self.start()
        return ResidualCorrections.arrange(self, keep)

    cdef int widen(self) except -1:
        """Give the new members their inputs, and an embedding for each code."""
        cdef Py_ssize_t old = self.strengths.shape[0], members = len(self.members)
        self.network.add_inputs(
            [first_gain(self), 0] * (members - old), max(LEAST_VARIANCE, ALL_VARIANCE / members), FIRST_SPREAD
        )
        self.network.add_embeddings((members - old) * (self.gap + 1))
        self.strengths, self.patterns = lengthened(self.strengths, members), lengthened(self.patterns, members)
        self.strengths[old:, 0], self.strengths[old:, 1] = 0.01, 1
        return self.evidence.allocate(members)

    cdef void split(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil:
        ResidualCorrections.split(self, member, source, target, shares)
        if member < self.strengths.shape[0]:
            self.network.split(member * (self.gap + 1) + source, member * (self.gap + 1) + target)

    cdef void join(self, Py_ssize_t member, Py_ssize_t source, Py_ssize_t target, const double* shares) noexcept nogil:
        ResidualCorrections.join(self, member, source, target, shares)
        if member < self.strengths.shape[0]:
            self.network.join(member * (self.gap + 1) + source, member * (self.gap + 1) + target)

    cdef int see(self, Row x, int64_t reading) except -1:
        """Most lessons are passed over, so their entities are hashed only if they are needed."""
        self.reading, self.recalled, self.alarm = reading, False, STRONGEST_RATIO
        self.unseen, self.entities.size = None if x.use == WAITING else x, 0
        return self.entities.see(x) if x.use == WAITING else 0

    cdef int see_entities(self) except -1:
        if self.unseen is not None:
            self.entities.see(self.unseen)
            self.unseen = None
        return 0

    cdef void gather(self, Schema schema) noexcept:
        if self.reading != schema.readings:
            self.entities.size, self.recalled, self.unseen = 0, False, None
        cdef int64_t[3] now = [schema.arrangement, schema.size, len(self.members)]
        if memcmp(now, self.gathered, sizeof(now)):
            self.gathered = now
            Dependence.gather(self, schema)

    cdef Memo memo(self) except *:
        if not is_in_use(self):
            self.see_entities()
            self.entities.fetch()
        return Memo(<const char*>&self.snapshot, self.snap())

    cdef Py_ssize_t snap(self) noexcept nogil:
        cdef Py_ssize_t i
        self.snapshot.steps, self.snapshot.alarm = <uint32_t>self.network.steps, self.alarm
        for i in range(self.entities.size):
            self.snapshot.effects[i] = self.entities.held[i].weight
        return snapshot_size(self.entities.size)

    cdef int recall(self, Memo memo) except -1:
        self.take_memo(memo)
        return 0

    cdef void take_memo(self, Memo memo) noexcept nogil:
        self.recalled = 8 <= memo.size <= <Py_ssize_t>sizeof(Snapshot)
        if self.recalled:
            memset(&self.snapshot, 0, sizeof(Snapshot))
            memcpy(&self.snapshot, memo.data, memo.size)

    cdef bint averaged(self) noexcept nogil:
        return self.lag > LATE_STEPS and not self.reviewing

    cdef bint begin_review(self) noexcept nogil:
        self.reviewing = True
        return self.recalled or self.lag > LATE_STEPS or not is_seasoned(self)

    cdef void end_review(self) noexcept nogil:
        self.reviewing = False

    cdef double output(self) except? -1:
        """The network's, for the members gathered."""
        self.see_entities()
        self.evidence.collect(self)
        return self.respond()

    cdef double respond(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef float* inputs = &self.network.inputs[0]
        if self.evidence.size:
            self.evidence.weigh(self.gap, &self.strengths[0, 0], &self.network.picked[0], inputs + FIRST_MEMBER)
        self.entities.fetch()
        memset(inputs + FIRST_INPUT, 0, EFFECTS * sizeof(float))
        for i in range(self.entities.size):
            inputs[FIRST_INPUT + i] = EFFECT_INPUT * (
                self.snapshot.effects[i] if self.reviewing and self.recalled else self.entities.held[i].weight
            )
        self.network.picks = self.evidence.size
        return self.network.output(self.averaged())

    cdef int score(self, Scores scores) except -1:
        if self.context.classes > 2:
            ResidualCorrections.score(self, scores)
        self.alarm = STRONGEST_RATIO
        if is_in_use(self):
            self.tilt(&scores.logs[0], self.output())
        return 0

    cdef void tilt(self, double* logs, double output) noexcept nogil:
        cdef const double* seen = &(<CountedFeature>self.member(self.held[0])).seen.cells[0, 0]
        cdef double half = output / 2 * say(self)
        self.alarm = output if seen[1] < seen[0] else -output
        logs[0] -= half
        logs[1] += half

    cdef int itemise(self, Terms terms) except -1:
        """With its units fixed on or off the network is linear, so each input has its exact part."""
        cdef Py_ssize_t i, member, place
        cdef bint averaged = self.averaged()
        cdef double part, factor = say(self)
        cdef Network network = self.network
        if self.context.classes > 2:
            ResidualCorrections.itemise(self, terms)
        if not is_in_use(self):
            return 0
        self.constant = say(self) * self.output()
        for member in range(self.strengths.shape[0]):
            place = self.places[member]
            part = network.slope(&network.embeddings[averaged, network.picked[member], 0], averaged)
            for i in range(FIRST_MEMBER + 2 * member, FIRST_MEMBER + 2 * member + 2):
                part += network.inputs[i] * network.slope(&network.weights[averaged, i, 0], averaged)
            part *= factor
            if place >= 0:
                if not terms.evident[place]:
                    fill(&terms.logs[place, 0], self.context.classes, 0)
                terms.evident[place], self.constant = True, self.constant - part
                terms.logs[place, 0] -= part / 2
                terms.logs[place, 1] += part / 2
        return 0

    cdef double reasons(self, Py_ssize_t winner, Py_ssize_t rival, list reasons) except? -1:
        cdef Py_ssize_t i
        cdef bint averaged = self.averaged()
        cdef double part, rest = self.constant, sign = (side(winner) - side(rival)) / 2
        if not is_in_use(self):
            return 0
        for i, name in zip(range(FIRST_INPUT, FIRST_INPUT + self.entities.size), self.entities.names()):
            part = self.network.inputs[i] * self.network.slope(&self.network.weights[averaged, i, 0], averaged)
            part *= say(self)
            if part and sign:
                reasons.append((name, sign * part))
                rest -= part
        return sign * rest

    cdef double review_chance(self, double share) noexcept nogil:
        """Events of the common class that looked rare teach most, so they are passed over less."""
        cdef double chance = ResidualCorrections.review_chance(self, share)
        if self.recalled and self.context.classes == 2:
            return min(1, max(chance, 10 * (1 - share) * exp(self.snapshot.alarm)))
        return chance

    cdef int review(self, const double* errors, Py_ssize_t c, double w, double share) except -1:
        if self.context.classes > 2:
            ResidualCorrections.review(self, errors, c, w, share)
        if c < 2 and is_in_use(self):
            self.adjust(errors, c, w)
        return 0

    cdef int adjust(self, const double* errors, Py_ssize_t c, double w) except -1 nogil:
        """Teach the network and the entities, given that the class is one of the first two."""
        cdef Py_ssize_t i
        cdef double odds = log(max(1e-15, errors[1] / w + c) / max(1e-15, errors[0] / w + 1 - c))
        cdef double p = logistic(odds), evidence, late = <uint32_t>(self.network.steps - self.snapshot.steps)
        w = max(-HEAVIEST, min(w, HEAVIEST))
        if w > 0:
            self.lag += ((late if self.recalled else 0) - self.lag) / 500
        else:  # climbing a loss has no end, and the weights would follow it
            w *= min(1, (p if c else 1 - p) / FORGOTTEN)
        if self.lag > LATE_STEPS and self.patterns.shape[0] >= TELLING_MEMBERS:
            w *= self.novelty(w > 0)
        for i in range(self.entities.size):  # the entities learn as if their weights counted in full
            odds += self.entities.held[i].weight
            odds -= self.network.inputs[FIRST_INPUT + i] * self.network.weights[0, FIRST_INPUT + i, 0]
        self.entities.learn(w * (logistic(odds) - c), w * logistic(odds) * logistic(-odds))
        # A great surprise is given more curvature than it has, which bounds its step.
        cdef double curvature = w * max(p * (1 - p), (p - c) * (p - c) / 4)
        cdef double wander = (PROMPT_WANDER if self.lag < PROMPT_STEPS else WANDER) + 80 / self.memory() ** 2
        self.network.learn(w * (p - c), curvature, wander, ECHO if self.lag > LATE_STEPS else 0)
        for i in range(self.strengths.shape[0]):
            evidence = self.network.inputs[FIRST_MEMBER + 2 * i]
            self.strengths[i, 0] += (evidence * evidence + 1e-12 - self.strengths[i, 0]) / 2000
        if self.network.steps % TIDY_STEPS == 0:
            self.tidy()
        return 0

    cdef double novelty(self, bint counting) noexcept nogil:
        """A burst of like events, such as a group's bookings, shares one fate. So the n-th counts for 1 / sqrt(n)."""
        cdef int[PATTERNS] same
        cdef Py_ssize_t i, k, match = -1, members = self.patterns.shape[0]
        memset(same, 0, sizeof(same))
        for i in range(members):
            self.codes[i] = self.network.picked[i] - i * (self.gap + 1)
            for k in range(PATTERNS):
                same[k] += self.patterns[i, k] == self.codes[i]
        for k in range(PATTERNS):
            if same[k] > ALIKE * members:
                match = k
        if not counting:
            return 1 if match < 0 else 1 / sqrt(max(1, self.repeats[match]))
        if match < 0:
            match = self.repeats[PATTERNS] % PATTERNS
            self.repeats[match], self.repeats[PATTERNS] = 0, self.repeats[PATTERNS] + 1
        for i in range(members):
            self.patterns[i, match] = self.codes[i]
        self.repeats[match] = min(MOST_REPEATS, self.repeats[match] + 1)
        return 1 / sqrt(self.repeats[match])

    cdef double memory(self) noexcept nogil:
        """The weight of the events that a half-life has left, or else far more than any."""
        if not self.context.clock.half_life:
            return 1e30
        return 1 + (<CountedFeature>self.member(self.held[0])).seen.total(0)

    cdef void tidy(self) noexcept nogil:
        """A rank is scaled by the strength of its feature's evidence, so that idle features add little noise."""
        cdef Py_ssize_t i, members = self.strengths.shape[0]
        cdef double mean = 0, steps = self.network.steps, span = min(self.lag / 3, steps / 24, self.memory())
        for i in range(members):
            mean += self.strengths[i, 0] / members
        for i in range(members):
            self.strengths[i, 1] = min(1.5, sqrt(self.strengths[i, 0] / mean + 0.01))
        self.network.tidy(FIRST_MEMBER, DECAY / (1 + steps / 10_000), TIDY_STEPS / max(span, TIDY_STEPS))

    cdef int learn(self, Py_ssize_t c, double w) except -1:
        if self.strengths.shape[0] < len(self.members):
            self.widen()
        if not self.reviewed and self.network.steps <= SETTLED_STEPS and self.members:
            gain = max(0.1, first_gain(self)) * (1 if is_seasoned(self) else min(1, rarer(self) / FEW_EVENTS))
            self.gains[:, 0] = 0 if self.network.steps == SETTLED_STEPS else gain
        return self.settle()

    cdef int forget_entity(self, str field, str value) except -1:
        return self.entities.forget(field, value)

    cdef dict export(self):
        """The residual corrections are left out while they have learned nothing."""
        state = ResidualCorrections.export(self)
        if not self.reviewed:
            del state["singles"], state["pairs"]
        return state | {
            "network": self.network.export(), "entities": self.entities.export(), "lag": self.lag,
            "strengths": np.array(self.strengths), "patterns": np.array(self.patterns),
            "repeats": np.array(self.repeats),
        }

    cdef int restore(self, dict state, dict features) except -1:
        columns = 2 * self.context.classes
        blank = {
            "singles": np.zeros((len(state["members"]), self.gap + 1, columns), np.float32),
            "pairs": np.zeros((0, self.gap + 1, self.gap + 1, columns), np.float32),
        }
        ResidualCorrections.restore(self, blank | state, features)
        self.strengths, self.lag = np.array(state["strengths"]), state["lag"]
        self.patterns, self.repeats = np.array(state["patterns"]), np.array(state["repeats"])
        self.entities.restore(state["entities"])
        self.evidence.allocate(self.strengths.shape[0])
        return self.network.restore(state["network"])


cdef inline bint is_in_use(Corrections head) noexcept:
    """Whether the network has a say in the event held."""
    cdef Py_ssize_t classes = head.context.classes
    return head.size > 0 and (classes == 2 or classes > 2 and head.network.steps >= SETTLED_STEPS)


cdef double rarer(Corrections head) noexcept nogil:
    """How many events the rarer of the first two classes has had."""
    cdef Py_ssize_t i
    cdef double found = 0
    cdef const double* seen
    if head.context.classes < 2:
        return 0
    for i in range(head.size):
        seen = &(<CountedFeature>head.member(head.held[i])).seen.cells[0, 0]
        found = max(found, min(seen[0], seen[1]))
    return found


cdef double say(Corrections head) noexcept nogil:
    """Many weights that have met few events of a class fit them by chance, so a young network counts in part."""
    return 1 if head.reviewing or is_seasoned(head) else min(1, rarer(head) / ENOUGH_EVENTS)


cdef inline double first_gain(Corrections head) noexcept:
    return min(1, ALL_GAIN / len(head.members))


cdef inline double logistic(double odds) noexcept nogil:
    return 1 / (1 + exp(-odds))


cdef inline double side(Py_ssize_t c) noexcept:
    return (c == 1) - (c == 0)
