RELATION_AXES: dict[str, tuple[int, ...]]
FIRST_ROWS: dict[str, int]
TABLE_ROWS: int
