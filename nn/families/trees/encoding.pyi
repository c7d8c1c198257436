from batchmate.nn.encoding.batch import Batch

class TreeBatch(Batch):
    def __init__(self, capacity: int, output: str = "value") -> None: ...
