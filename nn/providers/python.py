"""The provider for a network that is a Python function, which picks its own device."""

from functools import partial

from batchmate.common.errors import ModelError
from batchmate.nn.families.custom.function import FunctionNetwork, FunctionSession
from batchmate.nn.providers.runtime import Backend, Mode
from batchmate.nn.session import SessionThread
from batchmate.nn.settings import ProviderRequest


def open_function(network: FunctionNetwork, request: ProviderRequest) -> Backend:
    if request.provider not in ("auto", "cpu") or request.precision != "auto":
        raise ModelError("a function chooses its own device and precision")
    batch_size = request.batch_size or network.cpu_batch_size
    open_session = partial(FunctionSession, network.evaluate, batch_size)
    return Backend(
        Mode("python", "its own", batch_size),
        lambda threads: [SessionThread(open_session) for _ in range(threads)],
    )
