"""Writes test cases with the outputs of Jinja, transformers and openai-harmony, for `make oracle`.

usage: oracle.py OUTPUT_DIRECTORY SEED [MODEL_DIRECTORY...]

OUTPUT_DIRECTORY receives templates.jsonl, and one directory with a cases.jsonl for each tokenizer.
The script also rewrites the expected outputs of the templates in internal/chat/jinja/testdata, which `go test` reads.
"""

import base64
import copy
import datetime
import gzip
import json
import os
import pathlib
import random
import shutil
import sys
import warnings

import openai_harmony as harmony
import tokenizers
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.utils.chat_template_utils import _compile_jinja_template

REPOSITORY_ROOT = pathlib.Path(__file__).parent.parent
TEMPLATE_TIME = datetime.datetime(2026, 3, 5, 9, 7, 2)
rng = random.Random()


def pick_one(*choices):
    return rng.choice(choices)


def pick_bool(probability):
    return rng.random() < probability


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")


# Templates. In these lists, @ is a placeholder for a random subexpression.

ATOMS = """none true false 0 1 2 -3 7 2.5 -0.0 1e20 '' 'a' 'é\\x20B\\n' 'a,b,,c' '%s' '{}' '12' '<x>' 'role' [] [1,2,3]
    ['b','A','a'] (1,'a') {} {'a':1,'role':'x'} [{'role':'u'},{'role':'a','n':2}] missing range(3) [[1,2],[0]]
    x y""".split()
OPERATORS = "+ - * / // % ~ == != < <= > >= in and or".split() + ["not in"]
FILTERS = """length count list first last string trim upper lower title capitalize tojson int float abs round sort
    unique|list reverse|list join sum min max items|list dictsort safe e indent select|list reject|list
    map('string')|list tojson(indent=1) default(@) default(@,true) join(@) replace(@,@) trim(@) int(@) format(@)
    indent(@,@) sort(reverse=@) sort(attribute='role') map(attribute=@)|list map(attribute='n',default=@)|list
    selectattr(@)|list selectattr('role','eq',@)|list rejectattr('role','in',@)|list select('gt',@)|list
    round(1,'floor') tojson(sort_keys=true)""".split()
METHODS = """strip() strip(@) lstrip(@) rstrip() split() split(@) split(@,@) rsplit(@,@) splitlines() startswith(@)
    endswith(@) replace(@,@) find(@) rfind(@) index(@) count(@) join(@) format(@) upper() title() partition(@)
    removeprefix(@) isdigit() islower() get(@) get(@,@) items() keys() values() copy() role n""".split()
TESTS = """defined undefined none string number integer float mapping sequence iterable boolean true false odd even
    callable lower""".split()


def generate_expression(depth):
    if depth == 0:
        return rng.choice(ATOMS)
    patterns = [
        "@",
        f"(@ {rng.choice(OPERATORS)} @)",
        f"@ {rng.choice(OPERATORS)} @",
        f"(@|{rng.choice(FILTERS)})",
        f"@|{rng.choice(FILTERS)}",
        f"(@).{rng.choice(METHODS)}",
        f"(@ is {pick_one('', 'not ')}{rng.choice(TESTS)})",
        "(@)[@]",
        # [@, x][0] prevents constant folding, in which Jinja evaluates an invalid slice to undefined, and raises an
        # error for an invalid key in an unreachable expression.
        "[@, x][0]" + pick_one("[@:]", "[:@]", "[::@]"),
        pick_one("(@ if @ else @)", "(@ if @)", "(not @)", "(-@)", "[@, @]", "{[@, x][0]: @}"),
    ]
    prefix, *separators = rng.choice(patterns).split("@")
    return prefix + "".join(generate_expression(rng.randrange(depth)) + separator for separator in separators)


def format_tag(statement):
    """Returns a block tag that contains statement, with random white space and white space control."""
    opening = pick_one("", "", " ", "\n", "\n  ", "t ") + "{%" + pick_one("", "", "-", "+")
    return opening + f" {statement} " + pick_one("", "", "-") + "%}" + pick_one("", "\n", " ")


def generate_statements(depth, in_loop=False):
    source = ""
    for _ in range(rng.randint(1, 3)):
        variable, kind = pick_one("x", "y"), rng.randrange(9 if depth else 4)
        if kind < 2:
            source += "{{" + pick_one(" ", "- ")
            source += pick_one(variable, "ns.v", "loop.index" if in_loop else variable, generate_expression(1))
            source += pick_one(" ", " -") + "}}"
        elif kind == 2:
            target = pick_one(variable, variable, "ns.v")
            value = pick_one(generate_expression(0), generate_expression(0), generate_expression(1))
            source += format_tag(f"set {target} = {value}")
        elif kind == 3 and in_loop:
            source += format_tag(f"if {generate_expression(0)}")
            source += format_tag(pick_one("break", "continue")) + format_tag("endif")
        elif kind == 3:
            source += "{# c #}\n"
        elif kind < 6:
            source += format_tag(f"if {generate_expression(1)}") + generate_statements(depth - 1, in_loop)
            source += pick_one("", format_tag("else") + generate_statements(depth - 1, in_loop)) + format_tag("endif")
        elif kind < 8:
            iterable = pick_one("[1,2,3]", "'ab'", "[]", "x", "{'k':1}")
            condition = pick_one("", "", f" if {generate_expression(1)}")
            source += format_tag(f"for {variable} in {iterable}{condition}") + generate_statements(depth - 1, True)
            source += pick_one("", format_tag("else") + "E") + format_tag("endfor")
        elif pick_bool(0.5):
            source += format_tag(f"macro m({variable}=1)") + generate_statements(depth - 1) + format_tag("endmacro")
            source += "{{ m() }}{{ m(y) }}"
        else:
            source += format_tag(f"set {variable}") + generate_statements(depth - 1) + format_tag("endset")
    return source


def render_template_case(source):
    """Returns a test case whose text is Jinja's output for source, or None if Jinja raises an error."""
    try:
        text = _compile_jinja_template(source).render(strftime_now=TEMPLATE_TIME.strftime)
    except Exception:
        text = None
    return {"template": source, "text": text}


def write_template_cases(output_directory):
    fixture_directory = REPOSITORY_ROOT / "internal/chat/jinja/testdata"
    fixture_lines = (fixture_directory / "templates.txt").read_text("utf-8").splitlines()
    fixture_cases = [render_template_case(line.replace("⏎", "\n")) for line in fixture_lines]
    write_json_lines(fixture_directory / "reference_cases.jsonl", fixture_cases)
    sources = [
        "{%% set x = %s %%}{{ %s }}" % (generate_expression(0), generate_expression(rng.randint(1, 3)))
        for _ in range(40_000)
    ]
    sources += ["{% set ns = namespace(v=0) %}" + generate_statements(3) for _ in range(10_000)]
    # An output that contains a memory address is not reproducible.
    cases = [case for case in map(render_template_case, sources) if "0x7" not in (case["text"] or "").lower()]
    write_json_lines(output_directory / "templates.jsonl", cases)


# Tokenizers

WORDS = [
    "the", " of", "It's", "'LL", "'ſ", " cache", "CamelCase", "x1", "12345", "3.14", " ", "  ", "\t", "\n", "\r\n",
    "\n\n ", "!?", "/", "...", "▁", "<", "|>", "é", "e\u0301", "\u0323\u0307", "\u00a0", "\u2028", "\u3000", "\x1c",
    "\x85", "東京", "ひらがな", "한", "\u1112\u1161\u11ab", "ﬁ", "Å", "🙂", "\u200d", "½", "٣", "\x00",
]
SPLIT_PATTERNS = [
    {"String": " "},
    {"Regex": r"\s+"},
    {"Regex": r"\p{Lu}\p{Ll}*|[0-9]{1,2}|[a-c]++c?"},
    {"Regex": r"(?i:'s)|[^\s\p{P}]+(?=\s)|\s+$"},
]


def generate_character():
    code_point = rng.randrange(pick_one(0x80, 0x800, 0x3000, 0x20000, 0x110000))
    return chr(code_point) if not 0xD800 <= code_point < 0xE000 else "?"


def generate_text(added_tokens):
    tokens_and_words = added_tokens + WORDS[:8] * len(added_tokens)
    return "".join(
        pick_one(*(rng.choice(WORDS) for _ in range(3)), generate_character(), rng.choice(tokens_and_words))
        for _ in range(rng.randint(1, 30))
    )


def generate_text_cases(tokenizer_directory, case_count):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_directory)
    added_tokens = rng.choices(sorted(tokenizer.get_added_vocab()), k=8)
    for i in range(case_count):
        request = {"prompt": generate_text(added_tokens), "add_special_tokens": pick_bool(0.5)}
        token_ids = tokenizer.encode(request["prompt"], add_special_tokens=request["add_special_tokens"])
        yield {
            "name": f"text-{i}",
            "endpoint": "/v1/completions",
            "request": request,
            "prompt_token_ids": token_ids or None,
        }


def train_character_tokenizer():
    """Returns the tokenizer.json of a small character-level BPE model with byte fallback."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    special_tokens = ["<unk>", "<s>", "</s>", "<pad>", "<eos>", "<bos>", "<mask>"]
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=900, special_tokens=special_tokens + byte_tokens, max_token_length=6, show_progress=False
    )
    tokenizer.train_from_iterator((REPOSITORY_ROOT / "README.md").read_text("utf-8").splitlines(), trainer)
    definition = json.loads(tokenizer.to_str())
    definition["added_tokens"] = definition["added_tokens"][: len(special_tokens)]
    return definition


def randomize_pipeline(base_definition):
    """Returns a copy of the tokenizer.json base_definition with a random normalizer, pre-tokenizer and options."""
    definition = copy.deepcopy(base_definition)
    model = definition["model"]
    for token in definition["added_tokens"]:
        token.update(lstrip=pick_bool(0.3), rstrip=pick_bool(0.3), normalized=pick_bool(0.3))
    split_step = {
        "type": "Split",
        "pattern": rng.choice(SPLIT_PATTERNS),
        "behavior": pick_one("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext"),
        "invert": pick_bool(0.3),
    }
    steps = rng.sample([split_step, {"type": "Digits", "individual_digits": pick_bool(0.5)}], rng.randint(0, 2))
    definition["normalizer"] = pick_one(None, {"type": "NFC"}, {"type": "NFKC"}, definition["normalizer"])
    model["ignore_merges"] = pick_bool(0.3)
    if model["byte_fallback"]:
        model.update(byte_fallback=pick_bool(0.7), fuse_unk=pick_bool(0.5))
        metaspace_step = {
            "type": "Metaspace",
            "replacement": "▁",
            "prepend_scheme": pick_one("always", "first", "never"),
            "split": pick_bool(0.5),
        }
        steps = pick_one([], [metaspace_step]) + steps
    else:
        byte_level_step = {
            "type": "ByteLevel",
            "trim_offsets": True,
            "use_regex": pick_bool(0.5),
            "add_prefix_space": not steps and pick_bool(0.5),
        }
        steps.append(byte_level_step)
    definition["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps} if steps else None
    return definition


def generate_tokenizers():
    """Yields pairs of tokenizer.json and tokenizer_config.json for the features that no public tokenizer covers."""
    byte_definition = json.loads((REPOSITORY_ROOT / "testdata/tiny-model/tokenizer.json").read_text("utf-8"))
    character_definition = train_character_tokenizer()
    special_tokens = {"unk_token": None, "bos_token": "<|begin|>", "eos_token": "<|done|>", "pad_token": None}
    for class_name in ["Qwen2Tokenizer", "Qwen3_5Tokenizer", "GPT2Tokenizer"]:
        yield byte_definition, {"tokenizer_class": class_name, **special_tokens}
    yield character_definition, {"tokenizer_class": "GemmaTokenizer"}
    for is_legacy in (True, False):
        for add_prefix_space in (True, False):
            config = {"tokenizer_class": "LlamaTokenizer", "legacy": is_legacy, "add_prefix_space": add_prefix_space}
            yield character_definition, config
    for _ in range(40):
        definition = randomize_pipeline(pick_one(byte_definition, character_definition))
        yield definition, {"tokenizer_class": "PreTrainedTokenizerFast"}


# Harmony

SCHEMA_VALUES = [
    "a", "b", "c", "é", 'q"\n', 1, 2.0, 1e-5, 1.5e-7, 1e16, 2**64 - 1, 10**23, None, True, [1, "é"], {"k": {}},
]
SCHEMA_TYPES = [
    "string", "integer", "number", "boolean", "null", "array", "object", "object", ["string", "null"], ["integer"], [],
]


def generate_schema(depth):
    generators = {
        "type": lambda: rng.choice(SCHEMA_TYPES),
        "description": lambda: pick_one("d", "two\nlines", ""),
        "title": lambda: "T",
        "default": lambda: rng.choice(SCHEMA_VALUES),
        "nullable": lambda: pick_one(True, False),
        "enum": lambda: rng.sample(SCHEMA_VALUES, rng.randint(0, 3)),
        "examples": lambda: rng.sample(SCHEMA_VALUES, rng.randint(0, 3)),
        "required": lambda: ["a"],
    }
    if depth:
        generators |= {
            "properties": lambda: {name: generate_schema(depth - 1) for name in "ba"},
            "items": lambda: generate_schema(depth - 1),
            "oneOf": lambda: [generate_schema(depth - 1) for _ in range(rng.randint(0, 2))],
        }
    probabilities = {"type": 0.9, "properties": 0.9, "oneOf": 0.3}
    return {
        key: generate_value() for key, generate_value in generators.items() if pick_bool(probabilities.get(key, 0.5))
    }


def load_harmony_encoding(tokenizer_directory):
    """Loads the encoding with the vocabulary of tokenizer.json, so that openai-harmony does not download it."""
    vocabulary = json.loads((tokenizer_directory / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    bytes_by_character = {character: byte for byte, character in bytes_to_unicode().items()}
    rank_lines = []
    for token, rank in sorted(vocabulary.items(), key=lambda item: item[1]):
        token_bytes = bytes(bytes_by_character[character] for character in token)
        rank_lines.append(f"{base64.b64encode(token_bytes).decode()} {rank}\n")
    (tokenizer_directory / "o200k_base.tiktoken").write_text("".join(rank_lines))
    os.environ["TIKTOKEN_ENCODINGS_BASE"] = str(tokenizer_directory)
    return harmony.load_harmony_encoding(harmony.HarmonyEncodingName.HARMONY_GPT_OSS)


def generate_harmony_cases(tokenizer_directory, case_count):
    encoding = load_harmony_encoding(tokenizer_directory)
    system_content = harmony.SystemContent.new().with_conversation_start_date(TEMPLATE_TIME.strftime("%Y-%m-%d"))
    roles = [harmony.Role.SYSTEM, harmony.Role.DEVELOPER, harmony.Role.USER]
    for i in range(case_count):
        description = pick_one("", "d", "a\r\nb\n\nc\n", "e\r")
        function = {"name": "f", "description": description, "parameters": generate_schema(3)}
        user_content = generate_text(["<|end|>", "<|start|>"])
        tools = [harmony.ToolDescription.new(**function)]
        contents = [system_content, harmony.DeveloperContent.new().with_function_tools(tools), user_content]
        messages = list(map(harmony.Message.from_role_and_content, roles, contents))
        conversation = harmony.Conversation.from_messages(messages)
        token_ids = encoding.render_conversation_for_completion(conversation, harmony.Role.ASSISTANT)
        yield {
            "name": f"harmony-{i}",
            "endpoint": "/v1/chat/completions",
            "request": {
                "messages": [{"role": "user", "content": user_content}],
                "tools": [{"type": "function", "function": function}],
            },
            "rendered": encoding.decode(token_ids),
            "prompt_token_ids": token_ids,
        }


def write_model_cases(model_directory, case_directory):
    """Copies the JSON files of model_directory, decompressed, to case_directory, and writes cases.jsonl there."""
    case_directory.mkdir()
    for path in model_directory.glob("*.json*"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        (case_directory / path.name.removesuffix(".gz")).write_bytes(content)
    cases = list(generate_text_cases(case_directory, 10_000))
    if json.loads((case_directory / "config.json").read_text())["model_type"] == "gpt_oss":
        cases += generate_harmony_cases(case_directory, 3000)
    write_json_lines(case_directory / "cases.jsonl", cases)


def main(output_path, seed, *model_paths):
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    rng.seed(int(seed))
    output_directory = pathlib.Path(output_path)
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    write_template_cases(output_directory)
    for i, (definition, config) in enumerate(generate_tokenizers()):
        case_directory = output_directory / f"synthetic-{i}"
        case_directory.mkdir()
        (case_directory / "tokenizer.json").write_text(json.dumps(definition))
        (case_directory / "tokenizer_config.json").write_text(json.dumps(config))
        write_json_lines(case_directory / "cases.jsonl", generate_text_cases(case_directory, 500))
    for model_directory in map(pathlib.Path, model_paths):
        write_model_cases(model_directory, output_directory / model_directory.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
