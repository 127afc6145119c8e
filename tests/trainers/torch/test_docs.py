import callgym
from tests.pages import blocks, run_page, unknown_names_in_docs
from tests.paths import ROOT
from tests.trainers.torch.tiny import byte_tokenizer, tiny_model

TUTORIAL = (ROOT / "docs" / "tutorials" / "bring-your-api.md").read_text()


def test_the_docs_use_only_names_that_exist_with_these_trainers_installed():
    assert unknown_names_in_docs() == []


def test_the_tutorial_goes_from_a_spec_to_a_training_step_in_20_lines(tmp_path):
    lines = [line for block in blocks(TUTORIAL) for line in block.code.splitlines() if line and line[0] != "#"]
    assert len(lines) <= 20
    tokenizer = byte_tokenizer()
    tokenizer.save_pretrained(tmp_path / "tiny")
    tiny_model(tokenizer).save_pretrained(tmp_path / "tiny")
    # A random model stands in for the real one, and would ramble for all 60 turns.
    page = TUTORIAL.replace("Qwen/Qwen2.5-0.5B-Instruct", "tiny").replace("=True)", "=True, max_completion_length=64)")
    run_page(page.replace("# Needs: the train extra and a model download\n", ""), tmp_path, None)
    trained_on = callgym.read(tmp_path / "runs" / "vets" / "rollouts")
    assert [(each.suite, each.step, each.reward is None) for each in trained_on] == [("clinic", 0, False)] * 2
