import pytest

from roadseg_ros.io.pipeline import run_pipeline


def test_results_keep_their_order_and_reading_stays_close_to_writing():
    read, written = [], []

    def items():
        for number in range(200):
            read.append(number)
            yield number

    def write(item, result):
        assert len(read) - len(written) <= 8
        written.append((item, result))

    assert run_pipeline(items(), str, write) == 200
    assert written == [(number, str(number)) for number in range(200)]


@pytest.mark.parametrize("failing", ["read", "process", "write"])
@pytest.mark.parametrize("at", [0, 19])
def test_an_error_in_any_stage_is_raised(failing, at):
    def stage(name, item):
        if name == failing and item == at:
            raise OSError(name)
        return item

    with pytest.raises(OSError, match=failing):
        run_pipeline(
            (stage("read", number) for number in range(20)),
            lambda item: stage("process", item),
            lambda item, _: stage("write", item),
        )
