"""Forks, signals, and clusters that lack workers."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import dask
import pytest
from distributed import LocalCluster
from wine import starts_dask

from ridgepole import RidgepoleError, workers
from ridgepole.workers import Workers

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGHUP")

JOBS = """
import os, signal, tempfile, time, warnings
from ridgepole.forked import fork_safe

@fork_safe
def place():
    return os.getpid(), os.getcwd()

@fork_safe
def signal_and_linger(process, number):
    with tempfile.TemporaryDirectory(dir=".", prefix="scratch"):
        os.kill(process or os.getpid(), number)
        time.sleep(600)

@fork_safe
def warn():
    warnings.warn("a stray word")
"""

PRELUDE = """
import multiprocessing, os, signal, sys, warnings

def use_polars():
    import polars
    return polars.DataFrame({"a": [3, 1, 2]}).sort("a")

def fork():
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.fixture
def run(tmp_path):
    """A program's output. A process left behind would hold the pipes open, and time out."""
    (tmp_path / "jobs.py").write_text(JOBS)
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n")

    def run_program(program, code=0):
        (tmp_path / "program.py").write_text(PRELUDE + program)
        command = [sys.executable, "-W", "error::ResourceWarning", "program.py"]
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=120)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        assert (process.returncode, errors) == (code, "")
        assert not list(tmp_path.glob("scratch*"))
        return output.splitlines()

    return run_program


@posix
class TestForked:
    def test_a_pool_works_when_the_parent_used_polars_and_only_imported_ridgepole(self, run):
        program = """
import ridgepole
frame = use_polars()
def read(source):
    return ridgepole.read_table(source)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(read, ["t.csv"]).rows(), pool.apply(read, [frame]).rows())
"""
        assert run(program) == ["[(1, 2), (3, 4)] [(1,), (2,), (3,)]"]

    @pytest.mark.parametrize(
        ("steps", "same_process"),
        [
            ("import jobs; fork(); use_polars()", True),
            ("fork(); use_polars(); import jobs", True),
            pytest.param(
                "use_polars(); fork(); import jobs",
                False,
                marks=pytest.mark.skipif(
                    sys.platform != "linux", reason="only Linux tells of an earlier fork"
                ),
            ),
        ],
    )
    def test_calls_move_only_if_polars_came_before_the_fork(self, run, steps, same_process):
        assert run(f"{steps}; print(jobs.place()[0] == os.getpid())") == [str(same_process)]

    @pytest.mark.parametrize(
        ("number", "error"), [("SIGINT", "KeyboardInterrupt"), ("SIGALRM", "TimeoutError")]
    )
    def test_the_call_after_an_interrupted_one_gets_its_own_answer(
        self, run, tmp_path, number, error
    ):
        program = f"""
import jobs; use_polars(); fork()
def interrupt(*_):
    raise {error}
signal.signal(signal.{number}, interrupt)
try:
    jobs.signal_and_linger(os.getpid(), signal.{number})
except {error}:
    print(jobs.place()[1])
"""
        assert run(program) == [str(tmp_path)]

    def test_a_killed_interpreter_is_reported_and_replaced(self, run, tmp_path):
        program = """
import jobs, ridgepole; use_polars(); fork()
first = jobs.place()[0]
os.kill(first, signal.SIGKILL)
os.waitpid(first, 0)
try:
    jobs.signal_and_linger(None, signal.SIGTERM)
except ridgepole.RidgepoleError as error:
    print("without an answer" in str(error), jobs.place()[1])
"""
        assert run(program) == [f"True {tmp_path}"]

    def test_a_busy_interpreter_tidies_up_and_ends_with_its_caller(self, run):
        program = (
            "import jobs; use_polars(); fork(); jobs.signal_and_linger(os.getpid(), signal.SIGKILL)"
        )
        assert run(program, code=256 - signal.SIGKILL) == []

    def test_calls_follow_the_folder_and_the_warning_filters_and_a_further_fork_has_its_own(
        self, run
    ):
        program = """
import jobs; use_polars(); fork()
first = jobs.place()[0]
os.chdir("..")
if not os.fork():
    print(jobs.place()[0] != first)
    sys.exit()
os.wait()
print(jobs.place() == (first, os.getcwd()))
warnings.simplefilter("error")
try:
    jobs.warn()
except UserWarning as warning:
    print(warning)
"""
        assert run(program) == ["True", "True", "a stray word"]


@posix
def test_importing_ridgepole_loads_nothing_heavy(run):
    assert run("import ridgepole; print({'numpy', 'polars', 'subprocess'} & set(sys.modules))") == [
        "set()"
    ]


@posix
@pytest.mark.parametrize(
    ("name", "inherited", "code", "output"),
    [
        ("SIGTERM", "SIG_DFL", 143, []),
        ("SIGHUP", "SIG_DFL", 129, []),
        ("SIGHUP", "SIG_IGN", 0, ["finished"]),
    ],
    ids=["kill", "hang-up", "nohup"],
)
def test_a_command_that_is_signalled_leaves_no_temporary_files(run, name, inherited, code, output):
    program = f"""
import tempfile
from ridgepole.cli import main
signal.signal(signal.{name}, signal.{inherited})
@main.command()
def work():
    folder = tempfile.mkdtemp(dir=".", prefix="scratch")
    try:
        signal.raise_signal(signal.{name})
        print("finished")
    finally:
        if {code} == 129:
            signal.raise_signal(signal.SIGHUP)
        os.rmdir(folder)
main(["work"])
"""
    assert run(program, code) == output


@starts_dask
class TestClusterWithoutWorkers:
    @pytest.fixture
    def cluster(self, monkeypatch):
        monkeypatch.setattr(workers, "_CHECK_SECONDS", 0.02)
        loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(
            n_workers=0, threads_per_worker=1, processes=False, **loopback
        ) as running:
            yield running

    @pytest.fixture
    def client(self, cluster):
        with cluster.get_client() as connected:
            yield connected

    @pytest.fixture
    def impatient(self):
        with dask.config.set(dask.config.collect_env({"DASK_RIDGEPOLE__WORKER_WAIT": "100ms"})):
            yield

    def test_it_says_so_and_gives_up(self, cluster, impatient, cli):
        result = cli(
            "train boston --target MEDV --model ridge --scheduler",
            cluster.scheduler_address,
            code=1,
        )
        assert result.stderr.count("The cluster has no workers. Waiting 0.1 s") == 1
        assert f"dask worker {cluster.scheduler_address}" in result.stderr

    def test_losing_every_worker_midway_is_an_error(self, cluster, client, impatient):
        cluster.scale(1)
        client.wait_for_workers(1)
        results = Workers(1, client).map(abs, range(-9, 0))
        assert next(results) == 9
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        with pytest.raises(RidgepoleError, match="has had no workers"):
            list(results)

    def test_work_that_the_scheduler_drops_is_an_error(self, client, monkeypatch):
        submit = client.submit

        def submit_and_cancel(*arguments, **keywords):
            future = submit(*arguments, **keywords)
            future.cancel()
            return future

        monkeypatch.setattr(client, "submit", submit_and_cancel)
        with pytest.raises(RidgepoleError, match="cancelled the work"):
            list(Workers(1, client).map(abs, [1]))

    def test_an_adaptive_cluster_is_given_tasks_to_start_workers_for(self, cluster, client):
        cluster.adapt(minimum=0, maximum=1, interval="200ms")
        assert list(Workers(1, client).map(abs, range(-5, 0))) == [5, 4, 3, 2, 1]

    def test_a_slow_task_is_awaited_and_its_own_error_comes_back(self, cluster, client, impatient):
        def slow(seconds):
            threading.Event().wait(seconds)
            raise TimeoutError("the task's own")

        cluster.scale(1)
        client.wait_for_workers(1)
        with pytest.raises(TimeoutError, match="the task's own"):
            list(Workers(1, client).map(slow, [0.5]))
