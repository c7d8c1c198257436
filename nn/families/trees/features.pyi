FEATURES: tuple[str, ...]
GROUPS: tuple[str, ...]
