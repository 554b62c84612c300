"""What choicekit leaves as it was in the process and on the disk."""

import os
import stat
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
from simulation import logit, logit_frame, nested_frame
from threadpoolctl import threadpool_info, threadpool_limits

import choicekit as ck
from choicekit import threads
from choicekit.errors import quietly, warn


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture
def three_blas_threads():
    """Set from a thread that then ends, so that no thread stays in control of the limit."""
    limit = on_another_thread(lambda: threadpool_limits(3, "blas"))
    yield
    on_another_thread(limit.restore_original_limits)


def test_a_users_blas_limit_works_on_any_thread_after_a_fit(three_blas_threads):
    def limited():
        with threadpool_limits(2, "blas"):
            return blas_threads()

    logit(logit_frame())
    assert on_another_thread(limited) == {2}


def test_blas_is_restored_when_the_first_thread_in_is_the_first_out(three_blas_threads):
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with threads.single_threaded_blas():
            second_is_in.set()
            first_is_out.wait(10)

    with ThreadPoolExecutor(1) as pool:
        with threads.single_threaded_blas():
            pool.submit(second)
            second_is_in.wait(10)
        first_is_out.set()
    assert blas_threads() == {3}


def test_workers_limit_a_blas_whose_limit_is_per_thread(monkeypatch):
    class LikeMKL(threading.local):
        filepath, prefix, user_api, num_threads = "mkl", "libmkl_rt", "blas", 8

        def set_num_threads(self, count):
            self.num_threads = count

        def info(self, **_):
            return {name: getattr(self, name) for name in ("filepath", "prefix", "user_api", "num_threads")}

    library = LikeMKL()
    monkeypatch.setattr(threads._blas(), "lib_controllers", [library])
    monkeypatch.setenv("CHOICEKIT_THREADS", "2")
    inside = set(threads.parallel(lambda _: library.num_threads, range(4)))
    assert (inside, library.num_threads) == ({1}, 8)


def test_quiet_work_silences_no_other_thread():
    with quietly(), pytest.raises(ck.ChoiceKitWarning):
        on_another_thread(lambda: warn("heard"))


@pytest.fixture(scope="module")
def settings_around_concurrent_reports(tmp_path_factory):
    folder, fit = tmp_path_factory.mktemp("reports"), logit(nested_frame(600))
    with matplotlib.rc_context({"font.size": 13}), warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", ck.ChoiceKitWarning)
        before = dict(matplotlib.rcParams)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: ck.report(fit, folder / f"{number}.html"), range(4)))
        warn("still heard")
        return before, dict(matplotlib.rcParams), [str(each.message) for each in heard]


def test_concurrent_reports_keep_matplotlibs_settings(settings_around_concurrent_reports):
    before, after, _ = settings_around_concurrent_reports
    assert after == before


def test_concurrent_reports_leave_warnings_on(settings_around_concurrent_reports):
    assert "still heard" in settings_around_concurrent_reports[2]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_saving_writes_into_a_pipe(tmp_path, fitted):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit((tmp_path / "pipe").read_bytes)
        fitted("logit").save(tmp_path / "pipe")
    assert stat.S_ISFIFO((tmp_path / "pipe").stat().st_mode)
    assert b"choicekit model" in received.result()


def test_a_write_protected_file_is_not_replaced(tmp_path, fitted):
    path = tmp_path / "model.json"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(ck.ChoiceKitError, match="write-protected"):
        fitted("logit").save(path)
    assert path.read_text() == "old"


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch, fitted):
    monkeypatch.chdir(tmp_path)
    fitted("logit").save("~model.json")
    assert ck.load("~model.json").params.equals(fitted("logit").params)


@pytest.mark.parametrize("use", [ck.load, ck.read, lambda path: logit(logit_frame()).save(path)])
def test_a_folder_that_cannot_be_entered(use, tmp_path, monkeypatch):
    real_stat = os.stat

    def forbidden(path, **options):
        """The superuser may enter any folder, so the refusal is staged."""
        if "locked" in str(path):
            raise PermissionError(13, "Permission denied")
        return real_stat(path, **options)

    monkeypatch.setattr(os, "stat", forbidden)
    with pytest.raises(ck.ChoiceKitError, match="locked"):
        use(tmp_path / "locked" / "data.csv")
