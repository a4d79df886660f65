"""`install`, `uninstall` and `doctor` with several hosts."""

from support.common import ctxtop, ctxtop_json


def files_in(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def levels(about):
    return {each["level"] for each in ctxtop_json("doctor", status=None)["findings"] if about in each["message"]}


def test_with_no_host_it_is_dsh_and_the_others_that_were_found_are_named(home):
    (home / ".pi/agent").mkdir(parents=True)
    said = ctxtop("install").out
    assert str(home / ".dsh") in said and "Also found pi: run `ctxtop install pi`" in said
    assert not files_in(home / ".pi/agent")
    report = ctxtop_json("install")
    assert (report["installed"], report["home"], report["found"]) == (True, str(home / ".dsh"), ["pi"])
    assert (report["strategy"], report["automatic"], report["brief"]) == ("summary", False, False)
    ctxtop("install", "pi")
    assert "It is still in pi: run `ctxtop uninstall pi`" in ctxtop("uninstall").out


def test_a_host_without_the_plugin_is_a_problem_only_while_no_host_has_it(home):
    (home / ".pi/agent").mkdir(parents=True)
    assert levels(".pi") == {"problem"} and not levels(".dsh")
    ctxtop("install", "omp")
    assert ctxtop_json("doctor")["ok"] and levels(".pi") == {"note"} and not levels(".dsh")
    (home / ".omp/agent/extensions/ctxtop/agent.mjs").write_text("// an older version")
    assert "run `ctxtop install omp` again" in ctxtop("doctor", status=1).out


def test_the_agent_folders_are_as_they_were_after_an_uninstall(home):
    (home / ".pi/agent/extensions").mkdir(parents=True)
    (home / ".pi/agent/extensions/mine.js").write_text("export default () => {}")
    (home / ".omp/agent").mkdir(parents=True)
    before = files_in(home / ".pi"), files_in(home / ".omp")
    said = ctxtop("install", "pi", "omp", "--strategy", "index", "--brief").out
    assert "Windows now reset by the index strategy" in said and "omp cannot run the index strategy" in said
    assert (home / ".config/ctxtop/config.toml").read_text() == 'brief = true\nstrategy = "index"\n'
    assert ctxtop_json("uninstall", "pi", "omp")["hosts"] == {"pi": True, "omp": True}
    assert (files_in(home / ".pi"), files_in(home / ".omp")) == before
    assert not ctxtop_json("uninstall", "pi")["removed"]


def test_nothing_changes_if_one_of_the_hosts_is_unknown_or_would_refuse(home):
    assert "'emacs' is not one of dsh, " in ctxtop("install", "pi", "emacs", status=2).err
    (home / ".dsh").mkdir()
    (home / ".dsh/cordis.patch.yml").write_text("- [unclosed\n")
    ctxtop("install", "pi", "dsh", "--brief", status=2)
    assert not (home / ".pi").exists() and not (home / ".config/ctxtop/config.toml").exists()
