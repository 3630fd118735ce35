import gc

from phosflow.tasks.core.garbage import THRESHOLD, collecting_rarely


def test_calls_that_overlap_leave_the_collector_as_it_was():
    usual, first, second = gc.get_threshold(), collecting_rarely(), collecting_rarely()
    for call in (first, second):
        call.__enter__()
        assert gc.get_threshold()[0] == THRESHOLD
    for call in (first, second):
        call.__exit__(None, None, None)
    assert gc.get_threshold() == usual
