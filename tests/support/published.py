"""Real published models, pinned by their hashes and kept between runs."""

import hashlib
import ssl
from pathlib import Path

import httpx
import truststore

from tests.support import tiers
from tests.support.real import locked


def fetch(repository, path, name, sha256):
    tiers.not_quick("it needs a published model")
    with locked(Path("models", name)) as target:
        if not target.exists():
            url = f"https://huggingface.co/{repository}/resolve/main/{path}"
            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            content = httpx.get(url, follow_redirects=True, timeout=120, verify=context).raise_for_status().content
            assert hashlib.sha256(content).hexdigest() == sha256, f"{url} has changed"
            target.with_suffix(".part").write_bytes(content)
            target.with_suffix(".part").replace(target)
    return target


def minilm() -> Path:
    """A sentence encoder (90 MB). It takes input_ids, attention_mask and token_type_ids, all int64 [batch, length]."""
    digest = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
    return fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "all-MiniLM-L6-v2.onnx", digest)


def piper_voice() -> Path:
    """A text-to-speech voice (64 MB), with NonZero and random numbers inside."""
    name, digest = "en_US-ljspeech-medium.onnx", "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22"
    return fetch("rhasspy/piper-voices", f"en/en_US/ljspeech/medium/{name}", name, digest)
