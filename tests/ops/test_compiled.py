import pytest
from numba.core import caching, config

from manyway.ops.compiled import compiled


def double(number):
    return 2 * number


def refuse(_):
    raise PermissionError


@pytest.fixture
def read_only_package(monkeypatch, tmp_path):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(caching.InTreeCacheLocator, "ensure_cache_path", refuse)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))


def test_a_read_only_install_keeps_its_kernels_in_the_user_s_cache(read_only_package, tmp_path):
    assert compiled(double)(2) == 4
    again = compiled(double)
    assert again(3) == 6
    assert again.stats.cache_hits and again.stats.cache_path.startswith(str(tmp_path))


def test_with_nowhere_to_write_kernels_are_still_compiled(read_only_package, monkeypatch):
    monkeypatch.setattr(caching.UserWideCacheLocator, "ensure_cache_path", refuse)
    assert compiled(double)(2) == 4
