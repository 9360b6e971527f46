"""An operator in Python: the largest amount that a customer has spent."""

from struct import pack, unpack

from streamnb.features._operator import Operator
from streamnb.features.registry import OPERATORS


class Largest(Operator):
    def __init__(self, context):
        super().__init__(context, [["customer"]])

    def largest(self, key):
        entry = self.store.get(key)
        return unpack("d", entry[1])[0] if entry else 0

    def enrich(self, event, now, own_time):
        if key := self.key(0, event):
            self.add(event, "customer.largest", self.largest(key))
        return 0

    def observe(self, event, now):
        if key := self.key(0, event):
            amount = max(self.largest(key), self.number(event, "amount") or 0)
            self.store.set(key, now + 365 * 86400, pack("d", amount))  # it expires in a year
        return 0


OPERATORS["largest"] = Largest, lambda settings: {"customer"} & {*settings.entity}
