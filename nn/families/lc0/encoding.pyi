from batchmate.nn.encoding.planes import PlaneBatch

class Lc0Batch(PlaneBatch):
    def __init__(
        self,
        capacity: int,
        *,
        input_format: int,
        planes: str | None,
        policy: str,
        wdl: str | None,
        value: str | None,
        moves_left: str | None,
    ) -> None: ...
