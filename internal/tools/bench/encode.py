"""Print the token count and byte count of a log's prompts, and the CPU milliseconds spent to encode them.

Only the encode calls of Hugging Face's tokenizer are timed: not loading, reading or template rendering.

Usage: encode.py TOKENIZER_DIRECTORY LOG_PATH
"""

import gzip
import json
import os
import pathlib
import sys
import time

os.environ["TOKENIZERS_PARALLELISM"] = "false"
from tokenizers import Tokenizer
from transformers.utils.chat_template_utils import render_jinja_template

tokenizer_directory = pathlib.Path(sys.argv[1])
tokenizer_path = next(tokenizer_directory.glob("tokenizer.json*"))
tokenizer_json = tokenizer_path.read_bytes()
tokenizer = Tokenizer.from_buffer(gzip.decompress(tokenizer_json) if tokenizer_path.suffix == ".gz" else tokenizer_json)
chat_template = json.loads((tokenizer_directory / "tokenizer_config.json").read_bytes())["chat_template"]
token_count, byte_count, cpu_seconds = 0, 0, 0.0
for line in pathlib.Path(sys.argv[2]).read_bytes().splitlines():
    request = json.loads(line)
    prompt = request.get("prompt")
    if prompt is None:
        for message in request["messages"]:
            for tool_call in message.get("tool_calls", []):
                tool_call["function"]["arguments"] = json.loads(tool_call["function"]["arguments"])
        [prompt], _ = render_jinja_template(
            [request["messages"]], tools=request["tools"], chat_template=chat_template, add_generation_prompt=True
        )
    start_seconds = time.process_time()
    token_count += len(tokenizer.encode(prompt, add_special_tokens=False))
    cpu_seconds += time.process_time() - start_seconds
    byte_count += len(prompt.encode())
print(token_count, byte_count, 1000 * cpu_seconds)
