"""Run by each of two processes. Six rollouts make three groups of two, so the middle group straddles them."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from tests.shop import CANCEL, shop_suite
from tests.trainers.returns import returns
from tests.trainers.torch.scripts import FIND, IDLE
from tests.trainers.torch.tiny import Ours, byte_tokenizer, settings, tiny_model
from tests.trainers.turns import ENDINGS

SCRIPTS = [[FIND], IDLE, [FIND, FIND], IDLE, IDLE, [FIND]]


def train(folder, batch_size, **given):
    tokenizer = byte_tokenizer()
    given |= {"num_generations": 2, "per_device_train_batch_size": batch_size, "learning_rate": 0.1, "optim": "sgd"}
    trainer = Ours(
        tiny_model(tokenizer),
        returns(3),
        reward=lambda rollout: len(rollout.calls),
        faults="flaky",
        args=settings(folder, **given),
        processing_class=tokenizer,
    )
    trainer.scripts = SCRIPTS
    trainer.train()
    advantages, weights = trainer.batch["advantages"][:, 0], trainer.model.lm_head.weight
    return {"advantages": advantages.tolist(), "weights": weights.flatten().tolist()}


def train_by_curriculum(folder, batch_size, steps=6, checkpoint=None, **given):
    """Only the groups of level 2 are mixed: their second member succeeds, and all other rollouts fail."""
    tokenizer, suite = byte_tokenizer(), shop_suite(*(replace(CANCEL, id=f"t{n}", level=1 + n % 2) for n in range(24)))
    given |= {
        "num_generations": 2,
        "per_device_train_batch_size": batch_size,
        "save_strategy": "steps",
        "save_steps": 3,
    }
    args = settings(folder, max_steps=steps, max_completion_length=2000, **given)
    trainer = ByLevel(tiny_model(tokenizer), suite, curriculum=True, args=args, processing_class=tokenizer)
    trainer.train(resume_from_checkpoint=checkpoint)
    return {"state": trainer.curriculum.state_dict(), "log": trainer.state.log_history[0]}


class ByLevel(Ours):
    def _play(self, inputs):
        first = self.accelerator.process_index * len(inputs)
        wins = [at % 2 and int(row["task_id"][1:]) % 2 for at, row in enumerate(inputs, first)]
        self.scripts = [None] * first + [ENDINGS[0][0] if each else [""] for each in wins]
        super()._play(inputs)

    def _compute_loss(self, model, inputs):
        return sum(each.sum() for each in model.parameters()) * 0


if __name__ == "__main__":
    folder, rank, name = sys.argv[1:]
    Path(folder, f"{rank}.json").write_text(json.dumps(globals()[name](folder, 3, ddp_backend="gloo")))
