from batchmate.nn.encoding.batch import Batch

class PlaneBatch(Batch):
    plane_count: int
    plain_planes: int
