"""The models stage: a list of slots, of which the first is the champion."""
