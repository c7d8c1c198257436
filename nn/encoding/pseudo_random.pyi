from batchmate.nn.encoding.batch import Batch

class PseudoRandomBatch(Batch):
    def __init__(self, capacity: int, value_range: float = 1) -> None: ...
