"""The manual's kubectl commands. None is carried out."""

import yaml

import manual


def documented():
    found = []
    for page in manual.PAGES:
        for block in manual.blocks(manual.read(page)):
            if block.language == "sh" and "kubectl " in block.text:
                manual.run_shell(block.text, lambda command, _: found.append(command))
    return [arguments for program, *arguments in found if program == "kubectl"]


def test_kubectl_parses_each_command_and_has_objects_for_it(kubectl):
    commands = documented()
    assert commands
    assert kubectl("apply", "--no-such-flag", "--help").returncode != 0
    for arguments in commands:
        usage = kubectl(*arguments, "--help")
        assert (usage.returncode, usage.stderr) == (0, ""), arguments
        for overlay in (argument for argument in arguments if argument.startswith("k8s/")):
            built = list(yaml.safe_load_all(kubectl("kustomize", manual.REPOSITORY / overlay).stdout))
            assert "RayService" in [each["kind"] for each in built]
            if "-l" in arguments:
                label = tuple(arguments[arguments.index("-l") + 1].split("="))
                assert any(label in each["metadata"]["labels"].items() for each in built), arguments
