"""Small training loops, each run in a fork of one process because importing torch is slow.

`python cases.py FOLDER` writes each case's output to FOLDER/NAME. A comment marks what the tracer must report.
"""

import atexit
import gc
import hashlib
import io
import os
import sys
import traceback
from pathlib import Path

import torch
import torch._dynamo
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

CASES = []
MINUS_INF = float("-inf")


def case(function):
    CASES.append(function)
    return function


class Middle(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.step = 0

    def forward(self, h):
        return self.function(h, self.step)


class Net(nn.Module):
    def __init__(self, function=lambda h, step: h.tanh()):
        super().__init__()
        self.encoder = nn.Linear(8, 8, bias=False)
        self.block = nn.Sequential(Middle(function))
        self.head = nn.Linear(8, 4)

    def forward(self, x, step=0):
        self.block[0].step = step
        return self.head(self.block(self.encoder(x)))


def batch(silent=False):
    x = torch.randn(16, 8)
    if silent:
        x[3] = 0
    return x, x[:, :4].argmax(1)


def train(function, silent_at=5, steps=range(1, 9), optimizer=None, net=None, clip=False):
    net = net or Net(function)
    optimizer = optimizer or torch.optim.AdamW(net.parameters(), lr=0.01)
    for step in steps:
        x, y = batch(silent=step == silent_at)
        optimizer.zero_grad()
        F.cross_entropy(net(x, step), y).backward()
        if clip:
            nn.utils.clip_grad_norm_(net.parameters(), 1.0, foreach=True)
        optimizer.step()
    show(net)


def train_with_scaler(function, silent_from=None, steps=40, **options):
    net = Net(function)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.01, **options)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24)
    for step in range(1, steps + 1):
        x, y = batch(silent=silent_from is not None and step >= silent_from)
        with torch.autocast("cpu", dtype=torch.float16):
            loss = F.cross_entropy(net(x, step), y)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() < 2.0**24, "no step was skipped"
    show(net)


def show(net):
    values = b"".join(tensor.float().numpy().tobytes() for tensor in net.state_dict().values())
    print("weights", hashlib.sha256(values).hexdigest())


@case
def log_of_zero():
    train(lambda h, step: h.abs().log())  # step=5 phase=forward operation=log module=block.0 value=-inf reached=loss


@case
def sqrt_at_zero_spread_by_clipping():
    train(lambda h, step: h.square().sqrt(), clip=True)  # step=5 phase=backward operation=sqrt reached=gradients


@case
def in_place_on_a_slice():
    def middle(h, step):
        h = h.clone()
        h[:, :2].div_(0.0 if step == 4 else 2.0)  # step=4 phase=forward operation=div
        return h

    train(middle)


@case
def row_that_is_all_mask():
    def middle(h, step):
        scores = h + torch.full((16, 8), MINUS_INF).triu(0 if step == 6 else 1)
        return scores.softmax(1)  # step=6 phase=forward operation=softmax value=nan

    train(middle)


@case
def overflow_beside_a_mask():
    def middle(h, step):
        mask = torch.ones(16, 8).tril().log()
        scores = (h * (1000 if step == 3 else 1)).exp()  # step=3 phase=forward operation=exp value=inf
        return (mask + scores).softmax(1)

    train(middle)


@case
def hidden_by_where_but_not_from_the_gradient():
    def middle(h, step):
        roots = (h.abs() + (-1 if step == 7 else 1)).sqrt()  # step=7 phase=forward operation=sqrt reached=gradients
        return torch.where(roots.isnan(), h, roots)

    train(middle)


@case
def recomputed_by_checkpointing():
    def inner(h):
        return h.square().sqrt()  # step=5 phase=backward operation=sqrt

    train(lambda h, step: checkpoint(inner, h, use_reentrant=True))


@case
def spectrum_of_silence():
    def middle(h, step):
        power = torch.view_as_real(torch.fft.fft(h)).square().sum(-1)
        return power.log10()  # step=5 phase=forward operation=log10

    train(middle)


@case
def nan_from_a_loader():
    data = torch.randn(128, 8)
    data[40, 2] = float("nan")
    net = nn.Linear(8, 1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for x in torch.utils.data.DataLoader(data, batch_size=16, num_workers=1):
        net(x).mean().backward()  # step=3 phase=input value=nan
        optimizer.step()
    show(net)


@case
def spoilt_weights():
    net = nn.Sequential(nn.Linear(8, 1))
    net[0].weight.data[0, 0] = float("nan")
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    net(torch.ones(2, 8)).mean().backward()  # step=1 phase=input tensor=0.weight
    optimizer.step()
    show(net)


@case
def adam_without_epsilon():
    net = nn.Sequential(nn.Embedding(4, 2))
    optimizer = torch.optim.Adam(net.parameters(), eps=0)
    net(torch.tensor([1])).sum().backward()
    optimizer.step()  # step=1 phase=optimizer operation=Adam.step tensor=0.weight inputs=0..1 reached=weights
    show(net)


@case
def accumulated_gradients():
    net = Net(lambda h, step: h.square().sqrt())  # step=3 phase=backward operation=sqrt
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for number in range(16):
        x, y = batch(silent=number == 9)
        F.cross_entropy(net(x), y).backward()
        if number % 4 == 3:
            optimizer.step()
            optimizer.zero_grad()
    show(net)


@case
def two_optimizers_in_turn():
    first, second = Net(), Net(lambda h, step: h.abs().log())  # step=4 phase=forward operation=log
    optimizers = [torch.optim.SGD(net.parameters(), lr=0.01) for net in (first, second)]
    for step in range(1, 7):
        for net, optimizer in zip((first, second), optimizers):  # noqa: B905
            x, y = batch(silent=step == 4)
            F.cross_entropy(net(x), y).backward()
            optimizer.step()
    show(second)


@case
def resumed_from_a_checkpoint():
    net = Net(lambda h, step: h.abs().log())  # step=105 phase=forward operation=log
    optimizer = torch.optim.Adam(net.parameters())
    zeros = [torch.zeros_like(weight) for weight in net.parameters()]
    state = {n: {"step": torch.tensor(100.0), "exp_avg": z, "exp_avg_sq": z.clone()} for n, z in enumerate(zeros)}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    train(None, silent_at=105, steps=range(101, 108), optimizer=optimizer, net=net)


@case
def updated_by_hand():
    weight = torch.ones(3, requires_grad=True)
    for step in range(1, 6):
        (weight * (step != 3)).log().sum().backward()  # step=3 phase=forward operation=log
        with torch.no_grad():
            weight -= 0.01 * weight.grad
    print("weights", weight)


@case
def stopped_by_a_guard():
    net = Net(lambda h, step: h.abs().log())  # step=2 phase=forward operation=log reached=exit
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for step in range(1, 5):
        x, y = batch(silent=step == 2)
        loss = F.cross_entropy(net(x), y)
        if not loss.isfinite():
            break
        loss.backward()
        optimizer.step()
    show(net)


@case
def scaler_with_a_forward_overflow():
    def middle(h, step):
        return h * 100 * (60000 if step == 20 else 0.01)  # step=20 phase=forward operation=mul dtype=float16

    train_with_scaler(middle)


@case
def scaler_that_never_recovers():
    def middle(h, step):
        return h.float().square().sqrt()  # step=20 phase=backward operation=sqrt reached=scaler

    train_with_scaler(middle, silent_from=20, steps=50)


@case
def harmless_scaler_skips():
    train_with_scaler(lambda h, step: h.tanh())


@case
def harmless_fused_scaler_skips():
    train_with_scaler(lambda h, step: h.tanh(), fused=True)


@case
def harmless_masks():
    made_early = torch.full((16, 8), MINUS_INF).triu(1)
    train(lambda h, step: (h + made_early).masked_fill(torch.arange(8) > 6, MINUS_INF).softmax(1))


@case
def harmless_cleaned_and_unused_values():
    def middle(h, step):
        h.detach()[:0].mean()
        return h + h.detach().log().nan_to_num(0, 0, 0) + h.detach().abs().log().clamp(min=-5)

    train(middle)


@case
def harmless_statistic_after_training():
    net = Net()
    train(None, net=net)
    net.head.bias[:0].mean()


@case
def harmless_stale_memory():
    def middle(h, step):
        torch.full((16, 8), float("nan"))
        result = torch.empty(16, 8)
        result[:8], result[8:] = h[:8], h[8:]
        return result

    train(middle)


@case
def harmless_common_layers():
    net = nn.ModuleList(
        [
            nn.Embedding(9, 8, sparse=True),
            nn.Conv1d(6, 6, 3, padding=1),
            nn.BatchNorm1d(6),
            nn.LSTM(8, 8, batch_first=True),
            nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
            nn.LazyLinear(5),
        ]
    )
    embed, convolve, normalize, lstm, attend, head = net
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for _ in range(3):
        h, _ = lstm(normalize(convolve(embed(torch.randint(9, (4, 6))))))
        h = attend(h, nn.Transformer.generate_square_subsequent_mask(6))
        scores = head(h.transpose(0, 1)).log_softmax(-1)
        F.ctc_loss(scores, torch.randint(1, 5, (4, 2)), [6] * 4, [2] * 4).backward()
        optimizer.step()
        with torch.inference_mode():
            head(torch.randn(2, 8)).sum().item()
    torch.save([net.state_dict(), optimizer], io.BytesIO())
    show(net)


@case
def harmless_reductions():
    train(lambda h, step: h * h.prod(1, keepdim=True) + h.cumprod(1) + h.max(), silent_at=None)


@case
def overflow_in_the_gradient_of_a_product():
    def middle(h, step):
        factors = torch.tensor([1e-30, 1e30, 1e30] if step == 3 else [1.0, 1.0, 1.0]) + h[0, :3] * 0
        return h + factors.cumprod(0)[2] * 1e-10  # step=3 phase=backward operation=cumprod

    train(middle)


@case
def harmless_closure():
    net = Net()
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=3)
    x, y = batch()

    def closure():
        optimizer.zero_grad()
        loss = F.cross_entropy(net(x), y)
        loss.backward()
        return loss

    optimizer.step(closure)
    show(net)


@case
def harmless_unused_compile():
    net = Net()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    torch.compile(lambda h: h, backend="eager")
    train(None, optimizer=optimizer, net=net)


@case
def compiled():
    def backend(graph, inputs):
        print("weights are trained by compiled code")
        return graph.forward

    middle = torch.compile(lambda h: h.abs().log(), backend=backend)
    train(lambda h, step: middle(h))


@case
def tracer_with_a_bug():
    torch.aminmax = None
    train(lambda h, step: h.tanh())


@case
def long_evaluation():
    net = Net()
    torch.optim.SGD(net.parameters(), lr=0.01)
    total, x = torch.zeros(()), torch.ones(1, 8)
    counts = []
    for number in range(3000):
        with torch.no_grad():
            total += net(x).sum()
        if number % 250 == 0:
            counts.append(len(gc.get_objects()))
    print("growth", max(counts[6:]) / max(counts[:6]))
    show(net)


@case
def ranges_fetched_late_as_on_a_gpu():
    torch.Tensor.is_cpu = property(lambda tensor: False)
    train(lambda h, step: h.clone().square().sqrt())  # step=5 phase=backward operation=sqrt


def run_in_fork(function, output):
    if child := os.fork():
        os.waitpid(child, 0)
        return
    with output.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    torch.manual_seed(0)
    try:
        function()
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    atexit._run_exitfuncs()
    os._exit(0)


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder, *names = sys.argv[1:]
    for function in CASES:
        if not names or function.__name__ in names:
            run_in_fork(function, Path(folder, function.__name__))
