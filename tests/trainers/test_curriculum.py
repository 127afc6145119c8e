import json
from collections import Counter

import pytest

from callgym import CallgymError, Task
from callgym.trainers import Curriculum

TASKS = [
    Task(f"{level}{family}{n}", "", level=level, family=family)
    for level in range(1, 6)
    for family in "ab"
    for n in range(20)
]


def shares(curriculum, mixed, steps=60):
    """The share of the draws of each level and family, such as `3a`, where only some kinds give mixed groups."""
    drawn = Counter()
    for _ in range(steps):
        for id in curriculum.draw(8):
            curriculum.observe(id, [False, id.startswith(mixed)])
            drawn[id[:2]] += 1 / (8 * steps)
    return drawn


def test_it_follows_the_mixed_level_and_family_as_they_move_and_starves_none():
    curriculum = Curriculum(TASKS)
    for mixed in ("2a", "4b"):
        shares(curriculum, mixed)
        drawn = shares(curriculum, mixed)
        assert drawn[mixed] > 0.7 and len(drawn) == 10


@pytest.mark.parametrize("mixed", ["", "none"])
def test_with_every_group_alike_no_kind_is_favoured_for_long(mixed):
    assert max(shares(Curriculum(TASKS), mixed, steps=200).values()) < 0.16


def test_unscored_rollouts_do_not_count():
    curriculum, same = Curriculum(TASKS), Curriculum(TASKS)
    for group in ([True, None], [None, None], [1.0, float("nan")], []):
        curriculum.observe("1a0", group)
    curriculum.observe("1a0", [True, None, True, float("nan")])
    same.observe("1a0", [True, True])
    assert curriculum.state_dict() == same.state_dict() != Curriculum(TASKS).state_dict()


def test_the_seed_and_the_saved_state_fix_the_draws():
    curriculum, resumed = Curriculum(TASKS, seed=1), Curriculum(TASKS, seed=1)
    assert Curriculum(TASKS, seed=1).draw(8) == resumed.draw(8) != Curriculum(TASKS, seed=2).draw(8)
    shares(curriculum, "3", steps=5)
    resumed.load_state_dict(json.loads(json.dumps(curriculum.state_dict())))
    assert shares(resumed, "3", steps=5) == shares(curriculum, "3", steps=5)
    assert resumed.draw(8) == curriculum.draw(8)


def test_a_batch_repeats_a_task_only_if_there_are_too_few():
    assert len(set(Curriculum(TASKS).draw(150))) == 150
    assert sorted(Counter(Curriculum([Task("a", ""), Task("b", "")]).draw(5)).values()) == [2, 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Curriculum([]), "at least one task"),
        (lambda: Curriculum(TASKS, uniform=0), "above 0"),
        (lambda: Curriculum(TASKS).observe("other", [True, False]), "no task 'other'"),
        (lambda: Curriculum(TASKS).load_state_dict({"draws": 1}), "kinds"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(CallgymError, match=message):
        mistake()
