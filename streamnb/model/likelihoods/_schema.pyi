KINDS: dict[str, type]
TEXT_KINDS: tuple[str, ...]
