from tests.support.waiting import eventually


def script(directory, body):
    path = directory / "notify.sh"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def notifying(start_sentinel, port, path):
    sentinel = start_sentinel("russet", "sentinel deny-scripts-reconfig no")
    sentinel("DEBUG", "script-retry-delay", 1, "script-max-runtime", 60_000)
    sentinel("MONITOR", "$(x); y", "127.0.0.1", port, 2)
    return sentinel, lambda: sentinel("SET", "$(x); y", "notification-script", path)


def test_event_is_two_arguments_and_status_1_is_tried_ten_times(
    tmp_path, start_sentinel, shared_redis
):
    path = script(tmp_path, 'printf "%s|%s\\n" "$1" "$2" >> heard; exit 1')
    sentinel, attach = notifying(start_sentinel, shared_redis.port, path)
    assert attach() == "OK"
    eventually(lambda: f"-script-error {path} 0 1" in sentinel.log())
    line = f"+set|master $(x); y 127.0.0.1 {shared_redis.port} notification-script {path}"
    assert (sentinel.directory / "heard").read_text().splitlines() == [line] * 10
    assert sentinel("PENDING-SCRIPTS") == []


def test_script_that_hangs_is_killed_and_waits_for_another_try(
    tmp_path, start_sentinel, shared_redis
):
    sentinel, attach = notifying(
        start_sentinel, shared_redis.port, script(tmp_path, "exec sleep 9")
    )
    sentinel("DEBUG", "script-retry-delay", 600_000, "script-max-runtime", 50)
    attach()
    eventually(lambda: "-script-timeout" in sentinel.log())
    eventually(lambda: b"scheduled" in sentinel("PENDING-SCRIPTS")[0])
