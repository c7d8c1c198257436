from batchmate.nn.encoding.planes import PlaneBatch

PLANE_COUNTS: tuple[int, ...]

class CrazyAraBatch(PlaneBatch):
    def __init__(
        self,
        capacity: int,
        *,
        planes: str | None,
        plane_count: int,
        policy: str,
        policy_size: int,
        value: str,
        wdl: str | None = None,
        plies: str | None = None,
        joined: str | None = None,
    ) -> None: ...
