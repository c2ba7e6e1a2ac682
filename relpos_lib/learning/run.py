"""One model, trained on one task at one length, and tested at any other."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from relpos_lib.learning.model import TinyTransformer
from relpos_lib.learning.tasks import NO_TARGET, TASKS, Task
from relpos_lib.learning.text_task import TextTask
from relpos_lib.offsets import Clip, clip_sides
from relpos_lib.schemes.base import Scheme
from relpos_lib.schemes.names import Encoding
from relpos_lib.validation import one_of, whole_number

MAX_TRAIN_LENGTH = 512
MAX_TEST_LENGTH = 4096
MAX_STEPS = 100_000
STEPS_PER_SLICE = 10
TEST_TOKENS = 16_384
TEST_TOKENS_AT_ONCE = 1024


@contextmanager
def one_thread() -> Iterator[None]:
    """Tiny tensors gain nothing from threads, and lose much where cores are shared."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Run:
    """A tiny model with its task, ready to train. It takes the arguments of `train`."""

    def __init__(
        self,
        task: str | Task,
        encoding: Encoding,
        *,
        k: Clip = 8,
        length: int = 32,
        seed: int = 0,
        steps: int | None = None,
    ) -> None:
        if not isinstance(task, Task):
            one_of("task", task, TASKS)
            task = TASKS[task]
        whole_number("k", max(clip_sides(k)), 0, MAX_TEST_LENGTH)
        budget = task.budget
        self.task = task
        self.length = whole_number("length", length, task.shortest, MAX_TRAIN_LENGTH)
        self.steps = whole_number("steps", budget.steps if steps is None else steps, 1, MAX_STEPS)
        self.losses: list[float] = []
        seed = whole_number("seed", seed, 0, 2**31)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.model = TinyTransformer(task.symbols, budget, encoding, k)
        self._optimizer = torch.optim.AdamW(
            self.model.parameters(), budget.learning_rate, fused=True
        )
        # Training draws from odd seeds and testing from an even one, so they never coincide.
        self._data = torch.Generator().manual_seed(2 * seed + 1)

    def __repr__(self) -> str:
        return (
            f"<Run: {type(self.scheme).__name__} on {type(self.task).__name__} "
            f"at length {self.length}, {len(self.losses)} of {self.steps} steps>"
        )

    @property
    def scheme(self) -> Scheme:
        """The first layer's position scheme."""
        return self.model.blocks[0].attention.scheme

    def slices(self) -> Iterator[None]:
        """Train until `steps` is reached, pausing every few steps. Stop or resume at any pause."""
        while (left := self.steps - len(self.losses)) > 0:
            with one_thread(), torch.enable_grad():
                for _ in range(min(left, STEPS_PER_SLICE)):
                    self._step()
            yield

    def continued(self, *, steps: int, length: int) -> "Run":
        """Return a copy of this run with `steps` more to train, at a new length."""
        twin = deepcopy(self, {id(self.task): self.task})
        twin.length = whole_number("length", length, self.task.shortest, MAX_TRAIN_LENGTH)
        twin.steps, twin.losses = whole_number("steps", steps, 1, MAX_STEPS), []
        # The optimizer's running averages belong to the old length, and would overshoot.
        twin._optimizer.state.clear()
        return twin

    def accuracy(self, length: int) -> float:
        """Return the share of targets predicted right, on fresh sequences of this length."""
        return float(self._test(length)[0].nanmean())

    def accuracy_by_position(self, length: int) -> Tensor:
        """Return the accuracy at each position, `[length]`; NaN where there is no target."""
        return self._test(length)[0].nanmean(0)

    def bits(self, length: int) -> float:
        """Return the mean loss in bits per token, on fresh or held-out sequences."""
        return float(self._test(length)[1].nanmean())

    def bits_by_position(self, length: int) -> Tensor:
        """Return the loss in bits at each position, `[length]`."""
        return self._test(length)[1].nanmean(0)

    def examples(self, length: int, count: int = 1) -> tuple[Tensor, Tensor]:
        """Return test inputs and targets, `[count, length]`; a negative target means none."""
        length = whole_number("length", length, self.task.shortest, MAX_TEST_LENGTH)
        count = whole_number("count", count, 1, TEST_TOKENS)
        return self.task.draw_test(count, length, torch.Generator().manual_seed(0))

    @torch.no_grad()
    def attention(self, length: int) -> Tensor:
        """Return the first layer's weights on the first example, `[heads, length, length]`."""
        return self.model.first_layer_weights(self.examples(length)[0])[0]

    @torch.no_grad()
    def generate(self, prompt: str, characters: int, *, temperature: float = 0.6) -> str:
        """Continue `prompt`, one sampled character at a time. For runs on a `TextTask`."""
        if not isinstance(self.task, TextTask):
            raise ValueError("only a model trained on a TextTask can generate text")
        whole_number("the length of the prompt", len(prompt), 1, MAX_TEST_LENGTH - 1)
        whole_number("characters", characters, 1, MAX_TEST_LENGTH - len(prompt))
        if not temperature > 0:
            raise ValueError(f"temperature must be above 0, got {temperature}")
        caches, dice = self.model.new_caches(), torch.Generator().manual_seed(0)
        tokens, text = self.task.encode(prompt), prompt
        with one_thread():
            for _ in range(characters):
                logits = self.model(tokens[None], caches)[0, -1]
                tokens = torch.multinomial((logits / temperature).softmax(-1), 1, generator=dice)
                text += self.task.decode(tokens)
        return text

    def _step(self) -> None:
        inputs, targets = self.task.draw(self.task.budget.batch, self.length, self._data)
        loss = cross_entropy(self.model(inputs).flatten(0, 1), targets.flatten())
        if not loss.isfinite():
            raise FloatingPointError(
                f"the loss is {loss.item()} at step {len(self.losses) + 1}; "
                "does the scheme take a log of zero, or divide by it?"
            )
        self._optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimizer.step()
        self.losses.append(loss.item())

    @torch.no_grad()
    def _test(self, length: int) -> tuple[Tensor, Tensor]:
        """Return whether each prediction is right, and its loss in bits; NaN without a target."""
        length = whole_number("length", length, self.task.shortest, MAX_TEST_LENGTH)
        inputs, targets = self.examples(length, max(8, TEST_TOKENS // length))
        at_once = max(1, TEST_TOKENS_AT_ONCE // length)
        right, bits = torch.empty(targets.shape), torch.empty(targets.shape)
        with one_thread():
            for rows in torch.split(torch.arange(len(inputs)), at_once):
                # In pieces, so that a scheme with a full bias matrix stays within memory.
                caches = self.model.new_caches()
                pieces = torch.split(inputs[rows], TEST_TOKENS_AT_ONCE, 1)
                logits = torch.cat([self.model(piece, caches) for piece in pieces], 1)
                right[rows] = (logits.argmax(-1) == targets[rows]).float()
                bits[rows] = cross_entropy(logits.mT, targets[rows], reduction="none") / math.log(2)
        missing = targets == NO_TARGET
        return right.masked_fill(missing, math.nan), bits.masked_fill(missing, math.nan)


def train(
    task: str | Task,
    encoding: Encoding,
    *,
    k: Clip = 8,
    length: int = 32,
    seed: int = 0,
    steps: int | None = None,
) -> Run:
    """Train a tiny causal transformer. An interrupt returns it partly trained, with a warning.

    `task` is "copy_back", "pointer", "first_token", "marker_distance" or a `TextTask`.
    `encoding` is "none", "learned", "sinusoidal", "shaw", "shaw_keys", "shaw_values", "t5",
    "alibi", "xl", "rope", or a `Scheme` class. `steps` defaults to the task's own.
    Lengths go up to 512 in training and 4,096 in testing.
    """
    run = Run(task, encoding, k=k, length=length, seed=seed, steps=steps)
    try:
        for _ in run.slices():
            pass
    except KeyboardInterrupt:
        warnings.warn(f"interrupted after {len(run.losses)} of {run.steps} steps", stacklevel=2)
    return run
