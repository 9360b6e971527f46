from ..model.keyed._keys import Keys
from ._observers import Observer

class KeyMetrics(Observer):
    def __init__(self, keys: Keys) -> None: ...
