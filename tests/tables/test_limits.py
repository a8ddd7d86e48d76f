from maxent_cli import limits


def test_the_tightest_cgroup_counts(tmp_path, monkeypatch):
    (tmp_path / "jobs" / "one").mkdir(parents=True)
    (tmp_path / "jobs" / "memory.max").write_text("1000\n")
    (tmp_path / "jobs" / "one" / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/jobs/one\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    assert limits.memory_limit() == 1000


def test_refusal_names_the_need_and_the_limit(refusal, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**31)
    limits.require_memory(2**31, "this")
    message = refusal(limits.require_memory, 3 * 2**30, "this").message
    assert "3.0 GiB" in message and "2.0 GiB" in message
    assert refusal(limits.require_memory, 10**400, "this").code == "limit"
