import subprocess
import sys
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logdoctor.report.audience import Audience, Redaction
from logdoctor.report.redact import Redactor

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL"
HEX = "0123456789abcdef" * 2 + "01234567"
AWS_ID = "AKIA" + "ABCDEFGH23456789"


def redact(text):
    redactor = Redactor(identities=True)
    redactor.learn([text])
    return redactor(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"using hf_{RANDOM}.", "using …."),
        (f"ghp_{RANDOM} github_pat_{RANDOM}_x", "… …"),
        (f"cut short: hf_{RANDOM[:9]}…", "cut short: ……"),
        (f"id {AWS_ID}", "id …"),
        (f"AWS_SECRET_ACCESS_KEY={RANDOM}/+x next", "AWS_SECRET_ACCESS_KEY=… next"),
        (f"aws_secret_access_key = {RANDOM}", "aws_secret_access_key = …"),
        ("MY_SERVICE_TOKEN=abc MY_KEY=xyz lr=0.1", "MY_SERVICE_TOKEN=… MY_KEY=… lr=0.1"),
        ("export DB_PASSWORD='two words' && run", "export DB_PASSWORD='…' && run"),
        ("PASSWORD=123456", "PASSWORD=…"),
        ("password=a,b;c)d next", "password=… next"),
        ("Args(hub_token=abcdef,lr=0.1)", "Args(hub_token=…,lr=0.1)"),
        ('{"api_key": "abcdef", "lr": 0.1}', '{"api_key": "…", "lr": 0.1}'),
        (r"{\"apiKey\": \"abcdef\"}", r"{\"apiKey\": \"…\"}"),
        ('os.environ["HF_TOKEN"] = "abcdef"', 'os.environ["HF_TOKEN"] = "…"'),
        (f"neptune_token={RANDOM}", "neptune_token=…"),
        ("  wandb_api_key ........ abcdef", "  wandb_api_key ........ …"),
        ("train.py --hf-token abcdef --lr 1", "train.py --hf-token … --lr 1"),
        (f"LONG_TOKEN={RANDOM * 40} x", "LONG_TOKEN=… x"),
        (f"wandb login --relogin {HEX}", "wandb login --relogin …"),
        (f"wandb: Appending key {HEX} to netrc", "wandb: Appending key … to netrc"),
        (f"Authorization: Bearer {RANDOM}", "Authorization: Bearer …"),
        (f"eyJ{RANDOM}.{RANDOM}.{RANDOM}", "…"),
        ("https://me:p@ss@example.com/x", "https://…@example.com/x"),
        ("redis://:pa/ss@example.com/0", "redis://…@example.com/0"),
        (f"https://{RANDOM}@example.com/x", "https://…@example.com/x"),
        ("/a?X-Amz-Signature=abc&X-Amz-Credential=def&v=2", "/a?X-Amz-Signature=…&X-Amz-Credential=…&v=2"),
        ("/a?sv=2020&sig=ab%2Fc", "/a?sv=2020&sig=…"),
    ],
)
def test_credentials_are_masked_in_every_format(text, expected):
    assert Redactor(identities=False)(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/home/jdoe/a.py"', 'File "/home/USER/a.py"'),
        ("/Users/j.doe/a /mnt/c/Users/J Doe/b", "/Users/USER/a /mnt/c/Users/USER/b"),
        (r"C:\Users\J Doe\a.py", r"C:\Users\USER\a.py"),
        (r"'c:\\users\\jdoe\\a.py'", r"'c:\\users\\USER\\a.py'"),
        ("/home/users/jdoe/a", "/home/users/USER/a"),
        ("/global/homes/j/jdoe/a", "/global/homes/j/USER/a"),
        ("/home/用户/a", "/home/USER/a"),
        ("saved in /home/jdoe.", "saved in /home/USER."),
        ("/home/jdoe/a then /scratch/jdoe/JDoe_run", "/home/USER/a then /scratch/USER/USER_run"),
        ("jdoe@box:~/proj$ python", "USER@HOST1:~/proj$ python"),
        ("[jdoe@login1 proj]$ ls", "[USER@HOST1 proj]$ ls"),
        ("wandb: Currently logged in as: jdoe", "wandb: Currently logged in as: USER"),
        ("mail j.doe+x@example.org.", "mail EMAIL."),
        ("MASTER_ADDR=10.1.2.3:29500, [192.168.0.7]:1", "MASTER_ADDR=IP:29500, [IP]:1"),
        ("to 10.1.2.3<4711>. fe80::1ff:fe23:4567:890a%eth0", "to IP<4711>. IP%eth0"),
        ("[2001:db8::7]:80", "[IP]:80"),
        ("  host      : gpu-17.example.org, later gpu-17", "  host      : HOST1, later HOST1"),
        ("*** JOB 1 ON nid0042 CANCELLED AT", "*** JOB 1 ON HOST1 CANCELLED AT"),
        (
            "srun: error: a01: task 1; srun: error: a02: task 2",
            "srun: error: HOST1: task 1; srun: error: HOST2: task 2",
        ),
        ("box:123:456 [0] NCCL INFO", "HOST1:123:456 [0] NCCL INFO"),
        ("[dgx3:12345] *** Process received signal", "[HOST1:12345] *** Process received signal"),
        ("failed to connect to [dgx3.example.org]:29500", "failed to connect to [HOST1]:29500"),
        ("tcp://head:23456", "tcp://HOST1:23456"),
        ("events.out.tfevents.1700000000.box.123.0", "events.out.tfevents.1700000000.HOST1.123.0"),
        ("runs/Jul04_10-00-00_box/x", "runs/Jul04_10-00-00_HOST1/x"),
        ("on ip-10-0-0-1.ec2.internal", "on HOST1"),
        ("| initialized host 0b12345bb678 as rank 0", "| initialized host HOST1 as rank 0"),
    ],
)
def test_identities_are_masked_only_on_request(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected
    assert Redactor(identities=False)(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "torch 2.1.0+cu121, CUDA 12.1, driver 535.104.05, cuDNN 8.9.2.26, NCCL version 2.18.1.1",
        "nvidia-cublas-cu12==12.1.3.1 opencv-python 4.8.0.76 foo-1.2.3.4.dist-info v1.2.3.4",
        "Linux 5.15.90.1-microsoft-standard-WSL2",
        "loss: 1.234 grad_norm=5e-324 12:34:56 [00:01<00:02, 3.1it/s] mAP@0.5 acc@1",
        "eos_token=</s> pad_token: '<pad>' sort_key=length hub_token=<HUB_TOKEN> use_auth_token=False",
        "LOSS_PER_TOKEN=0.512 MAX_TOKEN=4096 ms/token: 12.5 tokens: 123456789 HF_TOKEN=$HF_TOKEN",
        "[INFO] [stage2.py:1350:step] [W socket2.cpp:4600]",
        "KeyError: 'key' Missing key(s): model.layers.0.weight; metric_key=validation_loss_epoch_1",
        "c10::Error at::native::add x[::2] std::bad_alloc self.local threading.local",
        "tcp://localhost:29500 127.0.0.1 0.0.0.0 https://pytorch.org/docs git@github.com:a/b",
        "Running on: cuda, (per-host): 3, host memory, node 0, host: localhost",
        f"wandb: git commit {HEX}",
        "--hparams=learning_rate=… --use-token --lr 1",
    ],
)
def test_versions_metrics_and_code_stay(text):
    assert redact(text) == text


def test_a_name_that_is_a_word_is_left_in_our_sentences():
    redactor = Redactor(identities=True)
    redactor.learn(["/home/resume/a.py", "OSError: quota of resume is used up"], hosts=["later"])
    sentence = partial(redactor, ours=True)
    assert sentence("Resume from /data/resume/ckpt. Later ones may hold the fault.") == (
        "Resume from /data/USER/ckpt. Later ones may hold the fault."
    )
    assert sentence("Rank 1 on later died: quota of resume is used up") == (
        "Rank 1 on HOST1 died: quota of USER is used up"
    )
    assert sentence("Try it on one node: that rules out the network.").endswith("that rules out the network.")


def test_distinct_values_are_counted_once():
    redaction = Redaction(Audience.OTHERS)
    data = redaction.apply({"a": ["/home/jdoe/x", "/home/jdoe/y", 3], "b": {"c": "10.0.0.1 A_KEY=…"}})
    assert data == {"a": ["/home/USER/x", "/home/USER/y", 3], "b": {"c": "IP A_KEY=…"}}
    assert "2 values replaced" in redaction.statement()


@pytest.mark.slow
@given(st.text(), st.text())
def test_a_token_is_masked_whatever_surrounds_it(before, after):
    assert RANDOM not in redact(f"{before} hf_{RANDOM} {after}")


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [*"aA1 .:/@-\\", "a.", "a-", "a@", "1.", "eyJ-", "://", "://a:", "?a", "key=", "A_KEY=", "key='", "--key ",
     "wandb ", "/home/", "host:", "ON ", "[a", "ffff:", "sk-", "_eyJ", "1.2.3.4 "],
)  # fmt: skip
def test_time_is_linear(unit):
    def seconds(size):
        text, start = unit * (size // len(unit)), time.process_time()
        redact(text)
        return time.process_time() - start

    seconds(10)
    assert seconds(32_000) < 24 * seconds(4_000) + 0.05


@pytest.mark.slow
def test_many_learned_names_cost_no_more_than_few():
    text = " ".join(f"/home/u{number}x/a" for number in range(10_000))
    start = time.process_time()
    assert set(redact(text).split()) == {"/home/USER/a"}
    assert time.process_time() - start < 5


@pytest.mark.slow
def test_importing_it_compiles_no_pattern():
    script = (
        "import re, sys, logdoctor.report.redact as r;"
        "sys.exit(any(isinstance(value, re.Pattern) for value in vars(r).values()))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
