"""The environment variables that a job gets when it is not an admin's."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

_NEEDED = """
    PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_* TMPDIR LD_LIBRARY_PATH LD_PRELOAD DYLD_*
    PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONNOUSERSITE PYTHONHASHSEED PYTHONUTF8 PYTHONWARNINGS
    PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX VIRTUAL_ENV CONDA_PREFIX CC CXX CPATH LIBRARY_PATH
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE *_PROXY *_proxy HF_HUB_OFFLINE
    CUDA_* CUDNN_* CUBLAS_* NVIDIA_* NCCL_* KERAS_* TF_* XLA_* JAX_* TORCH_* PYTORCH_* TRITON_*
    TORCHINDUCTOR_* OMP_* GOMP_* KMP_* MKL_* OPENBLAS_* NUMEXPR_* ONEDNN_* DNNL_* MALLOC_*
"""
# Terraform's TF_TOKEN_* and TF_VAR_*, NVIDIA_API_KEY and a proxy's password match the above.
_SECRET_NAME = re.compile(r"TOKEN|KEY|SECRET|PASS|CREDENTIAL|AUTH|^TF_VAR_", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"(?:^|//)[^/@\s]+@")


def for_submitters(environment: Mapping[str, str], named: Sequence[str]) -> dict[str, str]:
    """What a training needs, and what the worker's owner has named."""
    needed = _NEEDED.split()
    return {
        name: value
        for name, value in environment.items()
        if matches(name, named) or (matches(name, needed) and not is_secret(name, value))
    }


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_ADDRESS.search(value))
