"""Says what is a secret: by the name that it is given, by its place in a URL, or by its shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

Span = tuple[int, int]
_Certainty = Literal["sure", "maybe", "no"]

_SHORT_TEXT = 200
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SURE = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|secret|authorization|(?<= )pwd?|secret key base"
    r"|(?:api|access|secret|private|licen[cs]e|encryption|signing|account|subscription|auth"
    r"|service|wandb|kaggle|openai|aws) ?key(?: id)?"
    r"|(?:api|access|auth|refresh|session|bearer|hf|hub|bot|github|gitlab|slack) ?token"
    r"|secret id|webhook(?: url)?|fitscope notify)$"
)
_MAYBE = re.compile(r"\b(?:key|token|pass|pwd?|auth|credentials?|creds|cookie)$")
# A training has many keys, tokens and passes of its own.
_OF_TRAINING = re.compile(
    r"^(?:use|no|with|without|ask|prompt|is|has|num|n|max|min) "
    r"|\b(?:pad|padding|eos|bos|sos|unk|oov|mask|cls|sep|start|end|stop|next|first|second|last|per"
    r"|special|blank|class|label|target|input|output|image|img|model|text|feature|data|dataset|sort|group"
    r"|index|column|metric|monitor|loss|cache|primary|partition|rng|prng|random|seed|dropout|x|y"
    r"|public|forward|backward|low|high|band|single|multi|one|two) (?:key|token|pass)$"
)
_NO_VALUE = re.compile(
    r"(?i)\W*|true|false|none|null|nil|yes|no|on|off|\(hidden\)|\*\*\*\d*|\$\{?[a-z_]+\}?|%s|<.*>"
)
_EVERYDAY_VALUE = re.compile(r"-?\d{1,3}|-?\d*\.\d+(?:e-?\d+)?|\[\w+\]|[~.]?/\S*\.\w{2,5}|[~.]/\S*")
_LONG_WORD = re.compile(r"""['"]?([\w+/=.~%-]{16,})""", re.ASCII)
_MIXED = re.compile(r"[A-Za-z][0-9]+[A-Za-z]")

_HINT = re.compile("key|token|pass|secret|pw|auth|cred|cookie|sig")
_NAMING = re.compile(
    r"(?<![\w.-])(?:(?P<flag>--?[A-Za-z][\w.-]{0,80}+)(?:[ \t]++(?![=:])|['\"], (?=['\"]))"
    r"|(?P<name>[\w.-]{1,80}+)\\{0,3}['\"]?\]?[ \t]{0,40}+(?:=>|:=|=(?!=)|:(?![:/]))[ \t]*+)"
)
_QUOTED = re.compile(
    r"[bru]?(\\{0,3}['\"])(?:(?:Bearer|Basic|Token) )?((?:\\.|.){0,4000}?)(?:\1|$)"
)
_BARE = re.compile(r"(?:(?:Bearer|Basic|Token) )?([^\s'\"]{1,4000})")
_NEXT_PAIR = re.compile(r"[&;,][\w.-]+=")
_CODE = re.compile(
    r"[\[({]|[A-Za-z_][\w.]{0,80}+[\[(]|(?:self|args|opts?|cfg|config|settings|FLAGS)\."
)
_PROSE = re.compile(r"[A-Za-z][a-z]*[,.]? [a-z]+\b(?![=:])|(?:str|bytes)\b")
_ARGPARSE_FAULT = re.compile(r": (?:invalid|expected|not allowed|ignored|can't) ")
_FLAG = re.compile(r"--[a-z]|-[A-Za-z]$")
_SIGNATURE = re.compile(r"(?i)(?:.*-)?sig(?:nature)?")
_SHAPES = [
    re.compile(each)
    for each in (
        # A password may have @ and / in it, so it ends only where a host follows.
        r"://[^\s/:@\[]{0,200}+:(?!\d{1,5}(?![^\s/?#,;]))((?:(?!://)[^\s'\"]){1,500}?)@"
        r"(?:(?=[\w-]{1,63}+[.:][\w.:-]{1,200}+/)|(?![^\s,;:@'\"]{0,200}+@))",
        r"://([\w-]{20,200}+)@",
        r"Bearer (?=[^\s]{0,200}[\d_-])([\w+/=.~-]{8,})",
        r"wandb login (?:--\w+ )?(\w{40,})",
        r"hooks\.slack\.com/services/([\w/]{20,})",
        r"/api/webhooks/\d+/([\w-]{20,})",
        r"(?:/bot|tgram://)(\d+:[\w-]{30,})",
        r"PRIVATE KEY-----(?:\s|\\n)*+((?:[\w+/=]{16,}+(?:\s|\\n)*+)*[\w+/=]++)",
        r"(?<![\w-])(fst_[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}"
        r"|github_pat_\w{30,}|glpat-[\w-]{20,}|sk-(?=[\w-]{0,60}[A-Z])[\w-]{20,}"
        r"|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
        r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
    )
]


def is_secret(name: str, value: str) -> bool:
    """For a setting, such as an argument, a constant or a variable."""
    certainty = _certainty(name)
    if certainty == "no" or _NO_VALUE.fullmatch(value):
        return False
    return certainty == "sure" or not _EVERYDAY_VALUE.fullmatch(value)


def may_be_a_word(name: str, value: str) -> bool:
    """As in `--key accuracy`, which is no reason to mask that word in the output."""
    is_any_key = name.endswith("key") and _certainty(name) == "maybe"
    return is_any_key and bool(re.fullmatch(r"[a-z_/]+", value))


def is_flag(word: str) -> bool:
    return bool(_FLAG.match(word))


def find_secrets(text: str, *, is_setting: bool = False) -> list[Span]:
    """In order, and apart. Output, unlike a setting, is mostly prose and code."""
    return (_find_short if len(text) < _SHORT_TEXT else _find)(text, is_setting)


def _find(text: str, is_setting: bool) -> list[Span]:
    spans = [found.span(1) for shape in _SHAPES for found in shape.finditer(text)]
    spans = [(start, end) for start, end in spans if not _NO_VALUE.fullmatch(text[start:end])]
    offset = 0
    for line in text.split("\n") if _HINT.search(text.lower()) else ():
        if _HINT.search(line.lower()):
            spans += [(offset + a, offset + b) for a, b in _named_values(line, is_setting)]
        offset += len(line) + 1
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


# A list of runs has the same few texts, such as layers' names, many times over.
_find_short = lru_cache(maxsize=4096)(_find)


def _named_values(line: str, is_setting: bool) -> Iterator[Span]:
    done = 0
    for naming in _NAMING.finditer(line):
        name, start = naming["flag"] or naming["name"], naming.end()
        is_in_query = line[naming.start() - 1 : naming.start()] in ("?", "&")
        if is_in_query and _SIGNATURE.fullmatch(name):
            name = "secret"
        if start < done or _certainty(name) == "no":
            continue
        if name.startswith("-") and _ARGPARSE_FAULT.match(line, naming.start() + len(name)):
            continue
        is_given = is_setting or is_in_query or name.startswith("-")
        if is_given or _certainty(name) == "sure" or _is_variable(name):
            span = _value_at(line, start, is_given)
            if span and is_secret(name, line[slice(*span)]):
                done = span[1]
                yield span
        elif long := _LONG_WORD.match(line, start):  # A bare `token` or `key` may be a model's.
            done = long.end()
            if _MIXED.search(long[1]) and is_secret(name, long[1]):
                yield long.span(1)


def _value_at(line: str, start: int, is_given: bool) -> Span | None:
    if quoted := _QUOTED.match(line, start):
        return quoted.span(2)
    if _CODE.match(line, start) or not (bare := _BARE.match(line, start)) or is_flag(bare[1]):
        return None
    value = _NEXT_PAIR.split(bare[1], maxsplit=1)[0].rstrip(",;)]}\\")
    is_spaced = line[start - 1] == " "
    is_name = value.replace(".", "_").isidentifier() and _certainty(value) != "no"
    is_code = is_name and (is_spaced or value != bare[1])
    if not is_given and (is_code or (is_spaced and _PROSE.match(line, bare.start(1)))):
        return None
    return bare.start(1), bare.start(1) + len(value)


def _is_variable(name: str) -> bool:
    return name.isupper() and "_" in name


@lru_cache(maxsize=4096)
def _certainty(name: str) -> _Certainty:
    words = " ".join(_WORD.findall(name)).lower()
    if name == "PWD" or (_OF_TRAINING.search(words) and not name.lower().startswith("use_auth")):
        return "no"
    return "sure" if _SURE.search(words) else "maybe" if _MAYBE.search(words) else "no"
