"""Keeping what Dask's nanny puts in a worker's environment away from the user's command.

It fixes Python's hash seed and holds numerical libraries to one thread. That suits Dask's own tasks, but a crew whose
fault depends on the order of a set would then do the same in every trial, as it does nowhere else.
"""

import multiprocessing
import os
from contextlib import suppress
from typing import Any, cast

import dask
import distributed
import psutil

_HASH_SEED = {"PYTHONHASHSEED": "6640"}  # It is in the nanny's code, and not in Dask's configuration.


def users_environment() -> dict[str, str]:
    """Return this worker's environment, with the nanny's defaults put back to what the worker was started with.

    A value that the user chose stays, whether in the shell or in Dask's configuration.
    """
    environment = dict(os.environ)
    if not cast(Any, distributed).get_worker().nanny:
        return environment
    original = _nannys_first_environment()
    for name, default in _nannys_defaults().items():
        if environment.get(name) != default:
            continue
        if name in original:
            environment[name] = original[name]
        else:
            del environment[name]
    return environment


def _nannys_defaults() -> dict[str, str]:
    """Return the variables that a nanny sets when the user has configured none."""
    as_shipped = dask.config.merge(*dask.config.defaults)
    defaults = dask.config.get("distributed.nanny.pre-spawn-environ", {}, config=as_shipped)
    return {name: str(value) for name, value in defaults.items()} | _HASH_SEED


def _nannys_first_environment() -> dict[str, str]:
    """Return the environment that the nanny was started with.

    The system keeps that, whatever the process changes later.
    """
    if nanny := multiprocessing.parent_process():
        with suppress(psutil.Error):
            return psutil.Process(nanny.pid).environ()
    return {}
