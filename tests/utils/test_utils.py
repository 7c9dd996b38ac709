import ast
import inspect
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import forreal
from forreal._utils import files, parallel, simd
from forreal._utils.jit import jit_cached


@jit_cached
def compute_logs_and_exps(values):
    logs, exps = np.empty_like(values), np.empty_like(values)
    for row in range(len(values)):
        simd.store_vector(logs, row, simd.log(simd.load_vector(values, row)))
        simd.store_vector(exps, row, simd.exp(simd.load_vector(logs, row)))
    return logs, exps


def test_vector_log_and_exp_match_numpy():
    values = np.exp(np.random.default_rng(0).uniform(-1, 1, (500, 8)) ** 5 * 700)
    logs, exps = compute_logs_and_exps(values)
    np.testing.assert_allclose(logs, np.log(values), rtol=1e-15, atol=1e-16)
    np.testing.assert_allclose(exps, np.exp(logs), rtol=1e-13)


def test_failed_write_keeps_the_old_file_and_no_temporary_file(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), files.atomic_write(target) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_write_refuses_a_symlink_to_an_input(tmp_path):
    source, link = tmp_path / "log.csv", tmp_path / "link.csv"
    source.write_text("precious")
    link.symlink_to(source)
    with pytest.raises(forreal.InputError, match="it is an input"):
        files.write_text(link, "new", [source])
    assert source.read_text() == "precious"


@pytest.mark.parametrize("jobs", [1, 3])
def test_parallel_map_keeps_order_and_raises_the_first_error(jobs):
    with parallel.parallel_config(jobs):
        assert parallel.parallel_map(int, list("314159")) == [3, 1, 4, 1, 5, 9]
        with pytest.raises(ValueError, match="'x'"):
            parallel.parallel_map(int, list("31x15y"))


def test_lazy_exports_match_the_imports_for_type_checkers():
    nodes = ast.walk(ast.parse(inspect.getsource(forreal)))
    static_names = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert static_names == set(forreal.__all__)
    assert all(getattr(forreal, name) is not None for name in forreal.__all__)


def test_command_line_starts_without_the_heavy_libraries():
    script = "import sys, forreal.cli.main as cli; cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "polars", "scipy", "matplotlib", "pydantic"} & set(loaded)


@pytest.mark.parametrize("function_name", ["read", "inspect", "order"])
def test_function_without_kernels_does_not_import_numba(function_name):
    script = f"import sys, forreal; forreal.{function_name}; print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_blas_limit_is_restored_when_blocks_exit_out_of_order():
    with threadpool_limits(2, "blas"):
        first, second = (parallel._limit_blas_threads() for _ in range(2))
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_blas_thread_counts() == {1}
        second.__exit__(None, None, None)
        assert get_blas_thread_counts() == {2}


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
