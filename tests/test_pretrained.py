"""Fetching, caching and reading position tables, against a local server and local files."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from safetensors.torch import save

from local_hub import serving
from relpos_lib.sources.pretrained import REPOSITORIES, HubUnavailable, position_tables

BIAS = "{}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
DISTANCE = "encoder.layers.{}.self_attn.distance_embedding.weight"


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


TABLES = {
    "w2v-bert": {"keys": noise(0, 12, 5, 4)},  # Enough layers for "10" to sort before "2".
    "t5": {"encoder": noise(1, 32, 8), "decoder": noise(2, 32, 8)},
    "gpt2": {"positions": noise(3, 256, 192)},
}
TENSORS = {
    "w2v-bert": {DISTANCE.format(n): keys for n, keys in enumerate(TABLES["w2v-bert"]["keys"])},
    "t5": {BIAS.format(side): table for side, table in TABLES["t5"].items()},
    "gpt2": {"wpe.weight": TABLES["gpt2"]["positions"]},
}


def checkpoint(model, prefix="", dtype=torch.float32):
    tensors = {"a.weight": torch.ones(50_000), "not_wpe.weight": torch.ones(2, 2), **TENSORS[model]}
    converted = {prefix + name: tensor.to(dtype, copy=True) for name, tensor in tensors.items()}
    return save(converted, metadata={"format": "pt"})


def address(model):
    return f"/{REPOSITORIES[model]}/resolve/main/model.safetensors"


def assert_same(tables, expected):
    torch.testing.assert_close(tables, expected, rtol=0, atol=0)


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("HF_", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with serving({address(model): checkpoint(model) for model in TABLES}) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("NETRC", str(tmp_path / "no-netrc"))
        yield server


@pytest.mark.parametrize("model", TABLES)
def test_only_the_header_and_the_tables_are_fetched(model, hub):
    reports = []
    assert_same(position_tables(model, progress=lambda *pair: reports.append(pair)), TABLES[model])
    total = sum(table.nbytes for table in TABLES[model].values())
    header = 8 + int.from_bytes(hub.files[address(model)][:8], "little")
    assert hub.bytes_sent == header + total
    assert len(reports) > 1
    assert reports == sorted(set(reports))
    assert reports[-1] == (total, total)


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(ValueError, match="w2v-bert, t5, gpt2"):
        position_tables("bert")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no ranges", "ignores range requests"),
        (404, "404 Not Found"),
        (401, "401 .*token"),
        (503, "503"),
        ("cut off", "cut off"),
        ("cut off unannounced", "cut off"),
        ("too long", "more bytes"),
        ("wrong range", "other bytes"),
        ("silent", "timed out after 0.3 s"),
        ("stall", "timed out after 0.3 s"),
    ],
)
@pytest.mark.parametrize("good_replies", [0, 3], ids=["at once", "on the last table"])
def test_a_failure_is_named_and_leaves_nothing_behind(
    fault, cause, good_replies, hub, monkeypatch, tmp_path
):
    hub.fault, hub.good_replies = fault, good_replies
    if "timed out" in cause:
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3")
    with pytest.raises(HubUnavailable, match=f"t5-small.*{cause}.*saved figures"):
        position_tables("t5")
    assert files_under(tmp_path) == []
    hub.fault = None
    monkeypatch.delenv("HF_HUB_DOWNLOAD_TIMEOUT", raising=False)
    assert_same(position_tables("t5"), TABLES["t5"])


def test_a_file_replaced_during_the_download_is_not_mixed_with_the_old_one(hub):
    hub.fault, hub.good_replies = "changed", 2
    with pytest.raises(HubUnavailable, match="changed during the download"):
        position_tables("t5")


def test_a_busy_server_is_asked_again(hub):
    hub.fault = "busy once"
    assert_same(position_tables("t5"), TABLES["t5"])


def test_a_reply_that_is_no_checkpoint(hub):
    hub.files[address("t5")] = b"<html>Sign in to use this network</html>"
    with pytest.raises(HubUnavailable, match="not a safetensors file"):
        position_tables("t5")


def test_no_connection(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(HubUnavailable, match=r"offline.*saved figures"):
        position_tables("t5")


def test_a_redirect_loop_ends(hub):
    hub.redirect_to = hub.url
    with pytest.raises(HubUnavailable, match="redirects"):
        position_tables("t5")


def test_a_redirect_is_followed_without_the_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with serving(hub.files) as storage:
        hub.redirect_to = storage.url
        assert_same(position_tables("t5"), TABLES["t5"])
    assert {request["Authorization"] for request in hub.requests} == {"Bearer made-up"}
    assert {request["Authorization"] for request in storage.requests} == {None}


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({}, "Bearer from-file"),
        ({"HF_TOKEN": "from-variable"}, "Bearer from-variable"),
        ({"HF_TOKEN": "two\nlines"}, None),
        ({"HF_TOKEN_PATH": "$HF_HOME/other"}, "Bearer from-other-file"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_where_the_token_comes_from(settings, sent, hub, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("from-file\n")
    (tmp_path / "other").write_text("from-other-file")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    position_tables("t5")
    assert hub.requests[0]["Authorization"] == sent


def test_a_proxy_is_used(hub, monkeypatch):
    with serving(hub.files) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert_same(position_tables("t5"), TABLES["t5"])
    assert proxy.requests
    assert not hub.requests


@pytest.mark.parametrize("value", ["", "soon", "-1", "nan", "inf"])
def test_an_unusable_timeout_setting_does_no_harm(value, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", value)
    assert_same(position_tables("t5"), TABLES["t5"])


def test_offline_mode_uses_the_cache_and_never_the_network(hub, monkeypatch):
    position_tables("t5")
    hub.requests.clear()
    assert_same(position_tables("t5"), TABLES["t5"])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_same(position_tables("t5"), TABLES["t5"])
    with pytest.raises(HubUnavailable, match=r"HF_HUB_OFFLINE.*saved figures"):
        position_tables("gpt2")
    assert not hub.requests


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("XDG_CACHE_HOME", "huggingface/assets/relpos"),
        ("HF_HOME", "assets/relpos"),
        ("HF_HUB_CACHE", "relpos"),
        ("HF_ASSETS_CACHE", "relpos"),
    ],
)
def test_where_the_cache_is(variable, folder, monkeypatch, tmp_path):
    if variable == "XDG_CACHE_HOME":
        monkeypatch.delenv("HF_HOME")
    monkeypatch.setenv(variable, str(tmp_path / "chosen"))
    position_tables("t5")
    assert files_under(tmp_path) == [tmp_path / "chosen" / folder / "t5.tables"]


@pytest.mark.parametrize("damage", ["emptied", "halved", "one bit"])
def test_a_damaged_cache_file_is_replaced(damage, tmp_path):
    position_tables("gpt2")
    [file] = files_under(tmp_path)
    good = file.read_bytes()
    half = len(good) // 2
    flipped = good[:half] + bytes([good[half] ^ 1]) + good[half + 1 :]
    damaged = {"emptied": b"", "halved": good[:half], "one bit": flipped}[damage]
    file.write_bytes(damaged)
    assert_same(position_tables("gpt2"), TABLES["gpt2"])
    assert file.read_bytes() != damaged


def test_an_interrupt_leaves_nothing_behind(monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    def write_half(path, data):
        with path.open("wb") as stream:
            stream.write(data[: len(data) // 2])
        interrupt()

    with pytest.raises(KeyboardInterrupt):
        position_tables("gpt2", progress=interrupt)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(KeyboardInterrupt):
        position_tables("gpt2")
    assert files_under(tmp_path) == []


@pytest.mark.filterwarnings("ignore:.*cannot be cached")  # Windows cannot replace an open file.
def test_several_readers_can_share_one_cache(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for tables in pool.map(position_tables, ["gpt2"] * 4):
            assert_same(tables, TABLES["gpt2"])
    assert len(files_under(tmp_path)) == 1


def test_an_unwritable_cache_costs_only_a_warning(tmp_path):
    (tmp_path / "assets").write_text("a file where the folder should be")
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert_same(position_tables("t5"), TABLES["t5"])


@pytest.mark.parametrize("intact", [True, False])
def test_a_checkpoint_that_the_hubs_client_downloaded_is_used(intact, hub, tmp_path):
    folder = tmp_path / "hub" / "models--google-t5--t5-small"
    content = checkpoint("t5") if intact else b"damaged"
    for name, data in {"refs/main": b"abc", "snapshots/abc/model.safetensors": content}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(data)
    assert_same(position_tables("t5"), TABLES["t5"])
    assert bool(hub.requests) != intact


@pytest.mark.parametrize("model", TABLES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_local_files(model, dtype, hub, tmp_path):
    expected = {name: table.to(dtype).float() for name, table in TABLES[model].items()}
    file = tmp_path / "model.safetensors"
    for prefix in ("", "transformer.", "base.model."):
        file.write_bytes(checkpoint(model, prefix, dtype))
        assert_same(position_tables(model, file=str(file)), expected)
    assert_same(position_tables(model, file=tmp_path), expected)
    assert not hub.requests
    assert files_under(tmp_path) == [file]


def with_header(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(64)


def with_entry(shape, offsets):
    return with_header({"wpe.weight": {"dtype": "F32", "shape": shape, "data_offsets": offsets}})


BAD_FILES = {
    "empty": (b"", "not a safetensors file"),
    "a Git LFS pointer": (b"version https://git-lfs.github.com/spec/v1", "not a safetensors file"),
    "a list for a header": (with_header([1]), "not a safetensors file"),
    "cut off": (checkpoint("gpt2")[:-10], "cut off"),
    "another model": (checkpoint("t5"), "no tensor named wpe.weight"),
    "quantized": (checkpoint("gpt2", dtype=torch.int8), "stored as I8"),
    "two models": (save({f"{m}.wpe.weight": torch.ones(2, 2) for m in "ab"}), "more than once"),
    "a vector": (save({"wpe.weight": torch.ones(4)}), "not a matrix"),
    "wrong length": (with_entry([2, 2], [0, 12]), "damaged"),
    "negative start": (with_entry([2, 2], [-16, 0]), "damaged"),
    "absurd start": (with_entry([2, 2], [2**70, 2**70 + 16]), "damaged"),
    "absurd size": (with_entry([10**6, 10**6], [0, 4 * 10**12]), "limit is 100,000,000"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_local_file_is_named(kind, tmp_path):
    content, cause = BAD_FILES[kind]
    (tmp_path / "mine.safetensors").write_bytes(content)
    with pytest.raises(ValueError, match=cause) as caught:
        position_tables("gpt2", file=tmp_path / "mine.safetensors")
    assert "mine.safetensors" in str(caught.value)


def test_a_missing_layer_is_not_skipped(tmp_path):
    file = tmp_path / "mine.safetensors"
    file.write_bytes(save({DISTANCE.format(layer): torch.ones(3, 2) for layer in (0, 2)}))
    with pytest.raises(ValueError, match="lacks it for a layer"):
        position_tables("w2v-bert", file=file)
