MOVE_CLASSES: int
TACTIC_AXES: tuple[int, int, int, int, int, int]
PATHS: list[tuple[int, int, int]]
