"""Puts a GPT-2's files in Hugging Face's cache, unless they are there already, and prints their folder."""

# mypy: disable-error-code="import-not-found"

import argparse
import json
import os
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

FILES = ("config.json", "vocab.json", "merges.txt", "model.safetensors")


def fetch(model: str) -> Path:
    cached = [try_to_load_from_cache(model, name) for name in FILES]
    folders = {Path(path).parent if isinstance(path, str) else None for path in cached}
    if len(folders) == 1 and (folder := folders.pop()):
        return folder

    print(f"== Fetching {model!r}", file=sys.stderr)
    config = Path(hf_hub_download(model, FILES[0]))
    # Refuse another architecture before its weights, which may be gigabytes, are on their way.
    settings = json.loads(config.read_bytes())
    kind = settings.get("model_type") if isinstance(settings, dict) else None
    if kind != "gpt2":
        raise ValueError(f"its model_type is {kind!r}, not 'gpt2'")
    for name in FILES[1:]:
        hf_hub_download(model, name)
    return config.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as distilbert/distilgpt2")
    model: str = parser.parse_args().model
    try:
        print(fetch(model))
    except (HfHubHTTPError, OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        print(f"gpt2: {model!r} is no folder, and cannot be fetched: {cause!r}", file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL if isinstance(error, LocalEntryNotFoundError) else 1)


if __name__ == "__main__":
    main()
