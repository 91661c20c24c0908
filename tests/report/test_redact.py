import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logdoctor.report.audience import Audience, Quote, Redaction

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL"
HEX = "0123456789abcdef" * 2 + "01234567"
AWS_ID = "AKIA" + "ABCDEFGH23456789"
PEM_BEGIN = "-----BEGIN RSA PRIVATE " + "KEY-----"


def redact(text, audience=Audience.OTHERS):
    redaction = Redaction(audience)
    redaction.learn(Quote(text), hosts=[])
    return redaction.apply(Quote(text))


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
        ("['train.py', '--api_key', 'abcdef', '--lr', '1']", "['train.py', '--api_key', '…', '--lr', '1']"),
        ("os.environ.setdefault('COMET_API_KEY', 'abcdef')", "os.environ.setdefault('COMET_API_KEY', '…')"),
        ("api_key: str | None = 'abcdef'", "api_key: str | None = '…'"),
        ("HF_TOKEN_WRITE=abc OPENAI_API_KEY_2=def GITHUB_PAT=ghi", "HF_TOKEN_WRITE=… OPENAI_API_KEY_2=… GITHUB_PAT=…"),
        (f"with url: /services/T0AAAAAAA/B0BBBBBBB/{RANDOM} (Caused", "with url: /services/… (Caused"),
        (f"with url: /bot123456789:{RANDOM}/sendMessage", "with url: /bot…/sendMessage"),
        (f"'{PEM_BEGIN}\\n{RANDOM}\\n{RANDOM[:9]}…", f"'{PEM_BEGIN}……"),
        (f"[rank0]: {RANDOM}{RANDOM}", "[rank0]: …"),
        (f"api_key={RANDOM}, and {RANDOM} was refused", "api_key=…, and … was refused"),
        ("/a?sv=2020&sig=ab%2Fc", "/a?sv=2020&sig=…"),
    ],
)
def test_credentials_are_masked_in_every_format(text, expected):
    assert redact(text, Audience.OWNER) == expected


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
        ("/scratch/jdoe/a /tmp/torchinductor_asmith/x.py", "/scratch/USER/a /tmp/torchinductor_USER/x.py"),
        ("/scratch/group/users/jdoe/a", "/scratch/group/users/USER/a"),
        ("/home/max/a /data/max/b max_norm=1 torch.max(x)", "/home/USER/a /data/USER/b max_norm=1 torch.max(x)"),
        ("/home/kai/a: kai set kai_square", "/home/USER/a: USER set kai_square"),
        ("/home/numba/site-packages/numba/a.py numba_loss=1", "/home/USER/site-packages/numba/a.py numba_loss=1"),
        ("gpu7.cluster and head.internal:29500", "HOST1 and HOST2:29500"),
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
    assert redact(text, Audience.OWNER) == text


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
        "out/hf_Llama2ChatFinetuneLoraRun3/checkpoint-5 sk-learn-baseline-second-run /scratch/llama_runs/a.pt",
        "/project/user/openpi/a.py /scratch/user/fairseq/a.py /scratch/group/user/a.pt",
        "from sklearn.cluster import KMeans; google.protobuf.internal; distributed.deploy.local",
        "login(api_key=args.api_key, password=password) token = os.environ['HF_TOKEN'] ['HF_TOKEN', 'WANDB_API_KEY']",
        "secret_loss: 0.25 secret_size=100 PAD_TOKEN=[PAD] NoCredentialsError: Unable to locate credentials",
        "undefined symbol: _ZN3c104impl8GPUTrace13gpuTraceStateE PWD=/srv/a SSH_KEY=/etc/a.pem",
        f"sha256 {HEX}{HEX[:24]}",
        f"wandb: git commit {HEX}",
        "--hparams=learning_rate=… --use-token --lr 1",
    ],
)
def test_versions_metrics_and_code_stay(text):
    assert redact(text) == text


def test_a_name_that_is_a_word_is_left_in_our_sentences():
    redaction = Redaction(Audience.OTHERS)
    redaction.learn([Quote("/home/resume/a.py"), Quote("OSError: quota of resume is used up")], hosts=["later"])
    sentence = redaction.apply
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
     "wandb ", "/home/", "host:", "ON ", "[a", "ffff:", "sk-", "_eyJ", "1.2.3.4 ",
     "key", "key',", "key: a", "curl ", "/bot1", "hf_"],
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
        "import re, sys, logdoctor.report.audience;"
        "modules = [module for name, module in sys.modules.items() if '.redact.' in name];"
        "sys.exit(any(isinstance(value, re.Pattern) for module in modules for value in vars(module).values()))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
