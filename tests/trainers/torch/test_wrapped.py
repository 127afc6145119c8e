from callgym import Suite
from tests.sim.existing import shop
from tests.trainers.torch.tiny import call, ours, saved


def test_the_rows_of_a_batch_each_have_their_own_copy_of_wrapped_code(tmp_path):
    lamp, desk = (call("place_order", item=item) for item in ("lamp", "desk"))
    notes = [call("note", order_id=id, text="fragile") for id in ("ord_2", "ord_3")]
    scripts = [[*orders, note] for orders in ([lamp, desk], [desk, lamp]) for note in notes]
    suite = Suite("shop", shop.service, [shop.suite.task("both")])
    ours(tmp_path, scripts, suite=suite, max_steps=2).train()
    assert [each.reward for each in saved(tmp_path)] == [1, 0, 0, 1] * 2
