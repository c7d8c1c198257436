from batchmate.nn.encoding.batch import Batch

class NativeBatch(Batch):
    def __init__(self, capacity: int, full_width: bool = False) -> None: ...
