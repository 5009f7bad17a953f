from tests.support.left_out import summary


def test_one_line_names_what_was_left_out_and_how_to_get_it():
    reasons = ["Skipped: redis-server is missing; `make peers` installs it"] * 2
    reasons += ["Skipped: tmux is missing; `apt-get install tmux` installs it", "it needs root"]
    assert summary(reasons) == (
        "Left out 3 tests for want of redis-server, tmux. Run `apt-get install tmux` and "
        "`make peers` (make needs micromamba, mamba or conda)."
    )


def test_nothing_is_said_when_no_program_is_missing():
    assert summary(["it needs root"]) is None
