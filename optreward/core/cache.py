"""Where compiled kernels and templates are kept between processes."""

import os

import platformdirs


def cache_root() -> str:
    return os.environ.get("OPTREWARD_CACHE") or platformdirs.user_cache_dir("optreward")
