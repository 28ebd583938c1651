import pytest

from fitscope.masking.config_text import hide_in_config
from fitscope.runs.config_keys import flatten

CONFIGS = {
    "a.yaml": """\
lr: 0.001  # found by hand
pad_token: "[PAD]"
password: correct SECRET horse
# token: oldSECRET
wandb: {project: cats, api_key: SECRET99}
db: postgres://ada:SECRET77@db.example.com/x
credentials:
  user: SECRET
  more:
    - SECRET
api_keys:
- SECRET
private_key: |
  SECRET
  abc/SECRET==
model:
  depth: 50
""",
    "b.yaml": """\
lr: 0.001
credentials:  # for the database
  user: SECRET

  host: SECRET
auth: &shared
  user: SECRET
private_key: |  # PEM
  SECRET
password: folded
  SECRET
# credentials:
#   user: SECRET
env:
  - name: API_KEY
    value: SECRET
db: {host: a, password: my SECRET, port: 1}
password_prod: SECRET
webhook_url: https://chat.example.com/SECRET
model:
  depth: 50
""",
    "c.json": """{"lr": 0.001, "credentials": {"user": "SECRET]"}, "api_keys": ["SECRET"],
"passcode": 7654321, "auth":
{
"user": "SECRET"
},
"model": {"depth": 50}}""",
    "b.toml": '''\
lr = 0.001
api_keys = [
"SECRET",
]
secret = """SECRET
SECRET"""
[credentials.db]  # shared
user = "SECRET"
[model]
depth = 50
''',
    "b.ini": "[DEFAULT]\nlr = 0.001\npassword = 'a'SECRET\n  SECRET\n[model]\ndepth: 50\n",
    "a.json": """{
  "lr": 0.001,
  "token": "SECRET",
  "passcode": 7654321,
  "auth": {
    "user": "SECRET",
    "scopes": ["SECRET"]
  },
  "model": {"depth": 50}
}""",
    "b.json": '{"lr": 0.001, "hub": {"token": "SECRET1"}, "model": {"depth": 50}}',
    "a.toml": '''\
lr = 0.001
secret = """
SECRET
"""
[credentials]
user = "SECRET"
[model]
depth = 50
''',
    "a.ini": "[DEFAULT]\nlr = 0.001\n[db]\npassword = my SECRET\n[model]\ndepth: 50\n",
}


@pytest.mark.parametrize("name", CONFIGS)
def test_secrets_are_masked_and_the_other_keys_still_read(name):
    masked = hide_in_config(CONFIGS[name])
    assert "SECRET" not in masked
    assert "7654321" not in masked
    keys = flatten(name, masked)
    assert (keys.get("lr") or keys["DEFAULT.lr"], keys["model.depth"]) == ("0.001", "50")
    assert hide_in_config(masked) == masked


def test_a_config_without_secrets_is_unchanged():
    text = "pad_token: <pad>\nmax_tokens: 512\nsort_key: length\nfilters: [16, 32]\nurl: http://a.b/c\n"
    assert hide_in_config(text) == text


def test_aliases_cannot_swell_a_config():
    levels = "".join(f"l{n}: &l{n} [*l{n - 1}, *l{n - 1}, *l{n - 1}]\n" for n in range(1, 40))
    assert len(flatten("a.yaml", f"l0: &l0 [x]\n{levels}")) == 1000


def test_the_keys_beside_a_masked_one_in_a_list_stay():
    masked = hide_in_config("sources:\n  - credentials:\n      user: a\n    weight: 0.5\n")
    assert flatten("a.yaml", masked)["sources.0.weight"] == "0.5"
