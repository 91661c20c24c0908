"""Seeded secrets are planted in logs in many syntaxes. No output may hold one, and no evidence may be lost."""

import json
import random
import string

import pytest

from logdoctor.config import Config
from logdoctor.pipeline import read_run
from logdoctor.render.html.post_mortem import render_html
from logdoctor.render.markdown import render_markdown
from logdoctor.render.terminal.diagnosis import render_text
from logdoctor.report.audience import Audience, Quote, Redaction
from logdoctor.report.finished import FinishedReport
from support import SAMPLES, step_lines

LETTERS, BASE62, HEX = string.ascii_letters, string.ascii_letters + string.digits, "0123456789abcdef"
NAMES = [
    *("api_key", "apiKey", "db_password", "client_secret", "hub_token", "access-token", "comet_api_key_backup"),
    *("HF_TOKEN_WRITE", "OPENAI_API_KEY_2", "GITHUB_PAT", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "SMTP_PASS"),
]
SYNTAXES = [
    *("NAME=VALUE", "export NAME='VALUE'", 'NAME = "VALUE"', "NAME: VALUE", "NAME ......... VALUE", "NAME => VALUE"),
    *("--NAME VALUE", "--NAME=VALUE", "['--NAME', 'VALUE', '--lr', '1']", '["--NAME","VALUE"]', "+env.NAME=VALUE"),
    *("{'NAME': 'VALUE'}", r"{\"NAME\": \"VALUE\"}", "os.environ['NAME'] = 'VALUE'", "Args(NAME='VALUE', lr=1)"),
    *("setdefault('NAME', 'VALUE')", 'NAME = os.getenv("NAME", "VALUE")', "('NAME', b'VALUE')", "${NAME:-VALUE}"),
    *("NAME: str = 'VALUE'", 'NAME: Optional[str] = "VALUE"', "NAME=SecretStr('VALUE')", "<NAME>VALUE</NAME>"),
    *("add_argument('--NAME', type=str, default='VALUE')", "{'name': 'NAME', 'value': 'VALUE'}", "NAME=['VALUE']"),
]
# Each is the text around a secret, and the alphabet and length of its random part.
SHAPES = [
    *(("hf_VALUE", LETTERS, 34), ("ghp_VALUE", BASE62, 36), ("github_pat_VALUE", BASE62, 82), ("dapiVALUE", HEX, 32)),
    *(("glpat-VALUE", BASE62, 20), ("sk-VALUE", BASE62, 48), ("sk-ant-api03-VALUE", BASE62, 93)),
    *(("AIzaVALUE", BASE62, 35), ("npm_VALUE", BASE62, 36), ("gsk_VALUE", BASE62, 52), ("xoxb-1-VALUE", BASE62, 24)),
    *(("AKIAVALUE", string.ascii_uppercase, 16), ("wandb login VALUE", HEX, 40), ("Bearer VALUE", BASE62, 30)),
    *(("url: /services/T01234567/B01234567/VALUE", BASE62, 24), ("url: /bot123456789:VALUE/getMe", BASE62, 35)),
    *(("url: /api/webhooks/1234567/VALUE", BASE62, 68), ("postgres://me:VALUE@db/x", BASE62, 12)),
    *(("curl -s -u me:VALUE x", BASE62, 12), ("setenv HF_TOKEN VALUE", HEX, 32), ("the API key is VALUE", BASE62, 32)),
]
PIECE = 8


def plant(rng):
    """Returns a text, and the secret in it."""
    if rng.random() < 0.3:
        text, alphabet, length = rng.choice(SHAPES)
    else:
        text, alphabet = rng.choice(SYNTAXES), rng.choice([BASE62, HEX, string.ascii_lowercase, BASE62 + "+/_!#"])
        text, length = text.replace("NAME", rng.choice(NAMES)), rng.randint(PIECE, 60)
    secret = "".join(rng.choices(alphabet, k=length))
    return text.replace("VALUE", secret), secret


def leaks(secret, output):
    return any(secret[start : start + PIECE] in output for start in range(len(secret) - PIECE + 1))


def finished(tmp_path, log):
    (tmp_path / "train.log").write_text(log)
    draft = read_run([str(tmp_path / "train.log")], Config())
    return FinishedReport(draft, Audience.OWNER), FinishedReport(draft, Audience.OTHERS)


def outputs(tmp_path, log):
    own, shared = finished(tmp_path, log)
    text = "".join(piece for line in render_text(own, 100) for piece, _ in line)
    return "\n".join([text, json.dumps(own.data), render_markdown(shared).replace("\\", ""), render_html(shared)])


def crash(above, code, message):
    frame = f'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    {code}\n'
    return f"{''.join(step_lines([3, 2, 1]))}{above}\n{frame}RuntimeError: {message}\n"


@pytest.mark.slow
def test_no_planted_secret_is_left_in_a_line():
    rng = random.Random(0)
    planted = [plant(rng) for _ in range(3000)]
    assert [text for text, secret in planted if leaks(secret, Redaction(Audience.OWNER).apply(Quote(text)))] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_no_output_holds_a_planted_secret_wherever_its_line_is_cut(tmp_path, seed):
    rng = random.Random(seed)
    texts, secrets = zip(*(plant(rng) for _ in range(12)), strict=True)
    output = outputs(tmp_path, crash(" ".join(texts[:4]), texts[4], " ".join(texts[5:])))
    assert "RuntimeError" in output
    assert [text for text, secret in zip(texts, secrets, strict=True) if leaks(secret, output)] == []


@pytest.mark.slow
@pytest.mark.parametrize("separator", ["\n", "\\n", " "])
def test_no_output_holds_a_private_key(tmp_path, separator):
    rng = random.Random(0)
    body = ["".join(rng.choices(BASE62 + "+/", k=length)) for length in (64, 64, 64, 64, 64, 24)]
    key = separator.join(["-----BEGIN PRIVATE " + "KEY-----", *body, "-----END PRIVATE " + "KEY-----"])
    output = outputs(tmp_path, crash(key, "load()", f"bad key {key}"))
    assert not any(leaks(line, output) for line in body)


@pytest.mark.slow
@pytest.mark.parametrize("log", sorted(SAMPLES.glob("*.log")), ids=lambda log: log.stem)
def test_metrics_and_checkpoints_survive_beside_a_user_named_like_them(tmp_path, log):
    users = "".join(f"HOME=/home/{user}\n" for user in ("max", "grad", "val", "norm", "best", "last"))
    own, shared = finished(tmp_path, users + log.read_text(encoding="utf-8"))
    assert shared.data["series"] == own.data["series"]
    paths = [(report.data["last_good_checkpoint"] or {}).get("path") or "" for report in (own, shared)]
    assert len({path.rpartition("/")[-1] for path in paths}) == 1
