import callgym
from callgym.diagnose.call_pool import CallPool
from callgym.runner.reference import ReferenceRun


def test_wrong_ids_come_from_the_world_of_the_task_in_hand():
    suite = callgym.load("retail", size=1)
    pool = CallPool(suite, 0)
    for task in (suite.tasks[0], callgym.load("retail", split="test", size=1).tasks[0]):
        pool.for_task(ReferenceRun(suite, task, 0))
        orders = task.world["orders"]
        siblings = pool.sibling_ids(next(iter(orders))["order_id"], task.world)
        assert siblings and all(id in orders for id in siblings)
