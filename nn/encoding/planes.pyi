from batchmate.nn.encoding.batch import Batch

class PlaneBatch(Batch):
    def __init__(
        self, capacity: int, planes: str, plane_count: int, policy: str, policy_size: int
    ) -> None: ...
