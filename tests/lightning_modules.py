"""LightningModules for the tests of `loops`."""

import json

SOURCE = '''
import os, weakref, zlib, torch, torchmetrics
from {package} import Callback, LightningDataModule, LightningModule
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

def examples():
    return TensorDataset(torch.randn(32, 4), torch.randn(32, 1))

class Model(LightningModule):
    def __init__(self, kind="plain"):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
        self.data = examples()

    def prepare_data(self):
        with open("prepared", "a") as file:
            file.write(os.environ.get("RANK", "0"))

    def loss(self, batch):
        return nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def training_step(self, batch, batch_idx):
        loss = self.loss(batch)
        self.log("loss", loss, prog_bar=True)
        return dict(loss=loss)

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", self.loss(batch), sync_dist=True)

    def configure_optimizers(self):
        optimizer, kind = torch.optim.Adam(self.parameters(), 0.1), self.hparams.kind
        if kind == "scheduled":
            return [optimizer], [lr_scheduler.StepLR(optimizer, 1)]
        if kind == "one-cycle":
            steps = self.trainer.estimated_stepping_batches
            cycle = lr_scheduler.OneCycleLR(optimizer, 0.1, steps)
            return [optimizer], [dict(scheduler=cycle, interval="step")]
        if kind == "plateau":  # No epoch gains that much, so the rate falls from the second on.
            plateau = lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.99)
            return dict(optimizer=optimizer, lr_scheduler=plateau, monitor="val_loss")
        return optimizer

    def train_dataloader(self):
        generator = torch.Generator().manual_seed(1) if self.hparams.kind == "seeded" else None
        workers = 2 * (self.hparams.kind == "workers")
        return DataLoader(self.data, 8, shuffle=True, generator=generator, num_workers=workers)

    def val_dataloader(self):
        return DataLoader(self.data, 12)

class Reusing(Model):
    """It validates with its training step."""

    def training_step(self, batch, *, name="loss"):
        loss = self.loss(batch)
        self.log(name, loss)
        return loss

    def validation_step(self, batch, batch_idx):
        return self.training_step(batch, name="val_loss")

class Manual(Model):
    """Each layer has an optimizer of its own."""

    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch):
        for optimizer in self.optimizers():
            self.toggle_optimizer(optimizer)
            optimizer.zero_grad()
            self.manual_backward(self.loss(batch) * (1 + self.global_step))
            self.clip_gradients(optimizer, 0.5, "norm")
            optimizer.step()
            self.untoggle_optimizer(optimizer)
        self.lr_schedulers().step()

    def configure_optimizers(self):
        optimizers = [torch.optim.SGD(self.net[n].parameters(), 0.1) for n in (0, 3)]
        return optimizers, [lr_scheduler.StepLR(optimizers[0], 2)]

class Hooked(Model):
    """A buffer holds a checksum of its hooks, in their order and with the progress at each."""

    def __init__(self):
        super().__init__()
        self.register_buffer("trace", torch.zeros(()))

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return batch[0] + 1, batch[1]

def traced(name):
    def hook(self, *_, **__):
        if not self.trainer.sanity_checking:
            seen = (self.trace.item(), name, self.current_epoch, self.global_step, self.training)
            self.trace.fill_(zlib.crc32(repr(seen).encode()) % 2**20)
    return hook

for edge in ("start", "end"):
    for part in ("fit", "train", "validation"):
        for unit in ("",) if part == "fit" else ("", "_epoch", "_batch"):
            setattr(Hooked, name := "on_" + part + unit + "_" + edge, traced(name))
for name in ("before_zero_grad", "before_backward", "after_backward", "before_optimizer_step"):
    setattr(Hooked, "on_" + name, traced(name))

class Counted(torchmetrics.MeanMetric):
    computed = 0

    def compute(self):
        self.computed += 1
        return super().compute()

class Logging(Model):
    """A buffer holds what it logged, and how often its metric was computed."""

    def __init__(self):
        super().__init__()
        self.metric = Counted()
        self.register_buffer("seen", torch.zeros(4))

    def training_step(self, batch, batch_idx):
        loss = self.loss(batch)
        self.metric.update(loss.detach())
        self.log("mean", self.metric, on_step=False, on_epoch=True)
        self.log_dict(dict(worst=loss), on_step=False, on_epoch=True, reduce_fx="max")
        if self.logger:
            self.logger.log_metrics(dict(rate=self.optimizers().param_groups[0]["lr"]))
        return loss

    def on_train_end(self):
        logged = self.trainer.callback_metrics if self.logger else dict()
        values = [float(logged.get(name, 0)) for name in ("mean", "worst", "val_loss")]
        self.seen.copy_(torch.tensor([self.metric.computed, *values]))

class Unpooling(Model):
    """torch has no deterministic kernel for this."""

    def loss(self, batch):
        nn.functional.max_unpool1d(torch.ones(1, 1, 1), torch.zeros(1, 1, 1).long(), 2)
        return super().loss(batch)

class Holding(Model):
    """A loop that freed its batch sooner than Trainer does would have a lower peak of memory."""

    def on_after_batch_transfer(self, batch, dataloader_idx):
        inputs = batch[0].clone()
        self.inputs = weakref.ref(inputs)
        return inputs, batch[1]

    def on_before_optimizer_step(self, optimizer):
        assert self.inputs() is not None

class Damaged(Model):
    def on_train_end(self):
        if type(self.trainer).__name__ == "Trainer":
            self.net[1].running_mean.fill_(float("nan"))

class Stream(IterableDataset):
    def __iter__(self):
        return iter(examples())

class Data(LightningDataModule):
    def __init__(self, size, stream=False):
        super().__init__()
        self.size, self.stream = size, stream

    def setup(self, stage):
        self.examples = Stream() if self.stream else examples()

    def on_before_batch_transfer(self, batch, dataloader_idx):
        return 2 * batch[0], batch[1]

    def train_dataloader(self):
        return DataLoader(self.examples, self.size)

    val_dataloader = train_dataloader

class Nosy(Model):
    def on_train_start(self):
        self.trainer.callbacks

class OwnStep(Model):
    def optimizer_step(self, *arguments):
        super().optimizer_step(*arguments)

class TwoLoaders(Model):
    def train_dataloader(self):
        return [super().train_dataloader()] * 2

class SecondOrder(Model):
    def configure_optimizers(self):
        return torch.optim.LBFGS(self.parameters())

class Marking(Callback):
    def __init__(self, file):
        self.file, self.noise = open(file, "a"), torch.randn(len(file))

    def on_train_batch_end(self, *_):
        print("x", end="", file=self.file, flush=True)

class NoData(Model):
    train_dataloader = LightningModule.train_dataloader
'''

# Each case has parameters of its own, which one declaration cannot give.
BY_CASE = """
import json, time, model
from sphinx_benchparity import loops

def by_case(loop):
    loop._benchparity_preload({})  # Or the workers of every case would import the compiler.
    def variant(trial):
        time.sleep(0.03)  # A shorter trial is run 25 more times, in search of a slow start.
        with open("cases.json") as file:
            trial.params.update(json.load(file)[trial.params.pop("name")])
        return loop(trial)
    return variant

pytorch, lightning, fabric = map(by_case, (loops.pytorch, loops.lightning, loops.fabric))
"""

LOOPS = ("pytorch", "lightning", "fabric")


def declare_loops(project, keys="", package="pytorch_lightning", cases=None, blocks=2):
    project.write("benchmarks/model.py", SOURCE.format(package=package))
    keys += '\nrounds = 1\nthreads = 1\nparams.module = "model:Model"\nparams.epochs = 3\n'
    if cases:
        project.write("benchmarks/by_case.py", BY_CASE)
        project.write("benchmarks/cases.json", json.dumps(cases))
        keys += f"blocks = 1\nsweep.name = {json.dumps(list(cases))}"
    else:
        keys += f"blocks = {blocks}"
    home = "by_case" if cases else "sphinx_benchparity.loops"
    project.declare(keys, **{name: f"{home}:{name}" for name in LOOPS})
