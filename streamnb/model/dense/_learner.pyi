from .._protocol import Learner

class DenseLearner(Learner):
    def __init__(self, general: Learner) -> None: ...
