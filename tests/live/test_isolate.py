"""`isolate`: the faulty layers are named, and no other."""

import re

import pytest
from project import kinds

MODELS = """
    import dataclasses, types, torch
    from torch import nn
    from torch.nn import functional as F

    class Apply(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function
        def forward(self, *args): return self.function(*args)

    class Attention(nn.Module):
        def __init__(self, fault):
            super().__init__()
            self.qkv, self.proj, self.fault = nn.Linear(32, 96), nn.Linear(32, 32), fault
            self.qkv.weight.data *= 5  # peaked scores, whose rounding matters
        def forward(self, x):
            q, k, v = self.qkv(x).chunk(3, -1)
            if self.fault == "fused":
                return self.proj(F.scaled_dot_product_attention(q, k, v, is_causal=True)), None
            hidden = torch.full((x.shape[-2],) * 2, -torch.inf, dtype=x.dtype).triu(2 if self.fault == "mask" else 1)
            return self.proj((q @ k.mT / 32**0.5 + hidden).softmax(-1) @ v), None

    class Block(nn.Module):
        def __init__(self, fault):
            super().__init__()
            self.norm, self.attn = nn.LayerNorm(32, 1e-1 if fault == "eps" else 1e-5), Attention(fault)
            self.up, self.act, self.down = nn.Linear(32, 64), nn.SiLU() if fault == "act" else nn.GELU(), nn.Linear(64, 32)
        def forward(self, x):
            x = x + self.attn(self.norm(x))[0]
            return x + self.down(self.act(self.up(x)))

    class Language(nn.Module):
        def __init__(self, dtype="float32", faults=("", "", "")):
            super().__init__()
            self.embed, self.blocks, self.head = nn.Embedding(50, 32), nn.Sequential(*map(Block, faults)), nn.Linear(32, 50, False)
            self.head.weight = self.embed.weight
            self.to(getattr(torch, dtype))
        def forward(self, ids): return {"logits": self.head(self.blocks(self.embed(ids))).float()}

    def port(dtype, faults): return Language(dtype, faults.split(","))
    def original(): return Language(faults=["fused"] * 3)

    @dataclasses.dataclass(frozen=True)
    class Pair:
        low: torch.Tensor
        high: torch.Tensor

    class Chain(nn.Module):
        def __init__(self, code, **layers):
            super().__init__()
            self.code = code
            for name, layer in layers.items():
                self.add_module(name, layer if isinstance(layer, nn.Module) else Apply(layer))
        def forward(self, x): return self.code(self, x)

    def through(m, x): return m.b(m.a(x))
    def linear(): return nn.Linear(32, 32)

    def plain(g): return Chain(through, a=lambda x: g * x, b=linear())
    def pair(g): return Chain(lambda m, x: m.b(sum(m.a(x))), a=lambda x: (x.sin(), g * x), b=linear())
    def mapping(g): return Chain(lambda m, x: m.b(m.a(x)["y"][0]), a=lambda x: {"x": x.sin(), "y": [g * x]}, b=linear())
    def record(g): return Chain(lambda m, x: m.b(m.a(x).high), a=lambda x: Pair(x.sin(), g * x), b=linear())
    def top(g): return Chain(lambda m, x: m.b(m.a(x).values), a=lambda x: (g * x).topk(32), b=linear())
    def frozen(g): return Chain(lambda m, x: m.b(m.a(x)["y"]), a=lambda x: types.MappingProxyType({"y": g * x}), b=linear())
    def twice(g): return Chain(lambda m, x: m.b(m.a(m.b(m.a(x, 1)), g)), a=lambda x, g: g * x.tanh(), b=linear())
    def between(g): return Chain(lambda m, x: m.b(g * m.a(x)), a=linear(), b=linear())
    def after(g): return Chain(lambda m, x: g * through(m, x), a=linear(), b=linear())
    def holder(g): return Chain(lambda m, x: m.a(x)[1], a=Halves(lambda x: g * x))
    def aside(g): return Chain(lambda m, x: m.b(m.a(y := x.sin()) + y), a=lambda x: x if g == 1 else g * x, b=linear())
    def nan(g): return Chain(through, a=lambda x: x.abs().log() if g == 1 else x.log(), b=linear())
    def index(g): return Chain(lambda m, x: m.b(x.gather(1, m.a(x))), a=lambda x: x.argsort(1, g != 1), b=linear())
    def spot(g): return Chain(through, a=lambda x: x.index_put((torch.tensor(3), torch.tensor(5)), g * x[3, 5]), b=linear())
    def complex_valued(g): return Chain(lambda m, x: m.b(m.a(x).abs()), a=lambda x: g * torch.fft.fft(x), b=linear())

    class Halves(nn.Sequential):
        def __init__(self, function): super().__init__(Apply(function))
        def forward(self, x): return self[0](x).sin().chunk(2)

    def in_place(g):
        def code(m, x):
            y = m.c(x)
            m.a(y)
            return m.b(y)
        return Chain(code, c=linear(), a=nn.LeakyReLU(g - 1, inplace=True), b=linear())

    def by_keyword(g):
        model = in_place(g)
        model.code = lambda m, x: [y := m.c(x), m.a(input=y[:, :16]), m.b(y)][-1]
        return model

    def viewed(g, before=lambda y: y):
        code = lambda m, x: [y := before(m.a(x)), m.flat(y.view(8, 4, 8)).mul_(2), m.b(y)][-1]
        return Chain(code, a=lambda x: g * x.sin(), flat=nn.Flatten(), b=linear())

    def viewed_later(g): return viewed(g, torch.exp)

    def attention(g):
        code = lambda m, x: m.b(y := m.a(x), y, y)[0]
        return Chain(code, a=lambda x: g * x, b=nn.MultiheadAttention(32, 4))

    def inference(g):
        model = in_place(g)
        model.code = torch.inference_mode()(model.code)
        return model

    def masked(dtype, fill, diagonal):
        def mask(x):
            value = {"lowest": torch.finfo(x.dtype).min, "inf": -torch.inf, "large": -1e9}[fill]
            return x + torch.full(x.shape, value, dtype=torch.float64).triu(diagonal).to(x.dtype)
        return Chain(through, a=mask, b=nn.Softmax(-1)).to(getattr(torch, dtype))

    def named(g, first, second): return Chain(lambda m, x: getattr(m, second)(getattr(m, first)(x)), **{first: lambda x: g * x, second: torch.sin})
    def shaped(*shape): return Chain(lambda m, x: m.b(m.a(x).reshape(8, 32)), a=lambda x: x.sin().reshape(shape), b=linear())
    def repeated(n): return Chain(lambda m, x: m.b([m.a(x) for _ in range(n)][-1]), a=torch.sin, b=linear())
    def dropping(): return Chain(lambda m, x: m.b(m.drop(m.a(x))), a=lambda x: x * 1, drop=nn.Dropout(), b=linear()).eval()

    def mixed(narrow, g):
        code = lambda m, x: m.c(m.b(m.a(x).to(m.b.weight.dtype)).to(x.dtype))
        return Chain(code, a=lambda x: g * x.sin(), b=linear().to(torch.bfloat16 if narrow else torch.float32), c=linear())

    def serial(is_port):
        add = (lambda x: torch.from_numpy(__import__("numpy").add.accumulate(x.numpy(), -1)[:, -1].copy())) if is_port else (lambda x: x.sum(-1))
        return Chain(through, a=add, b=torch.sin)

    def offset(dtype): return Chain(lambda m, x: m.a(x.sin() + 20), a=nn.LayerNorm(32)).to(getattr(torch, dtype))
    def drowned(): return Chain(lambda m, x: m.a(x), a=lambda x: (x + 3000) - 3000)

    def rotary(base):
        model = Chain(lambda m, x: m.a(x))
        model.register_buffer("rates", base ** -torch.linspace(0, 1, 32), persistent=False)
        model.a = Apply(lambda x: x * torch.outer(torch.arange(1000, 1008).to(model.rates), model.rates).cos().to(x.dtype))
        return model
"""
IDS = "inputs: {x: {random: integers, high: 50, shape: [2, 12]}}"


def side(factory, init, more="", layers="'*'"):
    return f"{{python: 'm.py:{factory}', init: {init}, args: [x], layers: [{layers}], {more}}}"


def inputs(dtype="float32", shape="[8, 32]"):
    return f"inputs: {{x: {{random: normal, shape: {shape}, dtype: {dtype}}}}}"


def check(actual, expected, given=None, more=""):
    return f"{given or inputs()}, actual: {actual}, expected: {expected}, isolate: true, {more}"


def gained(factory, gain, more=""):
    return check(side(factory, f"[{gain}]"), side(factory, "[1]"), more=more)


def language(dtype, faults=",,", layers="'*'", more=""):
    actual = side("port", f"[{{text: {dtype}}}, {{text: '{faults}'}}]", "weights: expected", layers)
    return check(actual, side("original", "[]", "", layers), IDS, more)


def blamed(case):
    texts = [finding.text for finding in case.findings if finding.kind == "own_error"]
    return [name for text in texts for name in re.findall(r"`([^`]+)`", text)]


@pytest.fixture(autouse=True)
def code(project):
    project.write("m.py", MODELS)


@pytest.mark.parametrize("layers", ["'*'", "'blocks.?'", "'*.attn'"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_correct_port_passes_however_coarse_its_layers(here, dtype, layers):
    here.expect(language(dtype, layers=layers, more="strict: true"), "passed")


def test_a_port_that_takes_tokens_may_give_its_own_dtype(here):
    here.write("m.py", MODELS.replace("(ids))).float()", "(ids)))"))
    here.expect(language("bfloat16", layers="'blocks.?'"), "passed")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_three_faults_at_once_are_named_alone(here, dtype):
    case = here.expect(language(dtype, "eps,mask,act"), "failed")
    assert blamed(case) == ["blocks.0.norm", "blocks.1.attn.proj", "blocks.2.act"]
    assert [entry.key for entry in case.entries if entry.status.is_bad] == blamed(case)


def test_the_total_error_holds_what_a_layer_inherits(here):
    rows = {entry.key: entry for entry in here.expect(gained("plain", 1.001), "failed").entries}
    assert rows["a"].own_error == rows["a"].total_error == pytest.approx(0.001 * 2**23, rel=0.01)
    assert rows["b"].own_error < 3 and rows["b"].total_error > 1000


@pytest.mark.parametrize(
    "factory, layer",
    [
        ("pair", "a.1"),
        ("mapping", "a.y.0"),
        ("record", "a.high"),
        ("top", "a.0"),
        ("twice", "a#2"),
        ("between", "b"),
        ("after", "output"),
        ("holder", "a.0"),
        ("aside", "a"),
        ("in_place", "a"),
        ("by_keyword", "a"),
        ("viewed", "a"),
        ("viewed_later", "a"),
        ("attention", "a"),
        ("inference", "a"),
        ("index", "a"),
        ("spot", "a"),
        ("complex_valued", "a"),
    ],
)
def test_a_fault_is_named_alone_in_a_model_with(here, factory, layer):
    here.expect(gained(factory, 1), "passed")
    assert blamed(here.expect(gained(factory, 1.01), "failed")) == [layer]


def test_nan_is_blamed_on_the_layer_that_makes_it(here):
    assert blamed(here.expect(gained("nan", 2), "failed", "`a` (NaN or infinity)")) == ["a"]


def test_nan_in_both_models_is_no_pass(here):
    assert not blamed(here.expect(check(side("nan", "[2]"), side("nan", "[2]")), "failed", "NaN"))


@pytest.mark.parametrize("fill", ["inf", "lowest", "large"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_masks_agree_across_dtypes_and_a_wrong_one_is_named(here, dtype, fill):
    def masked(diagonal):
        sides = (side("masked", f"[{{text: {dtype}}}, {{text: {fill}}}, {number}]") for number in (diagonal, 1))
        return check(*sides, inputs(dtype))

    here.expect(masked(1), "passed")
    assert blamed(here.expect(masked(2), "failed")) == ["a"]


@pytest.mark.parametrize("renames", ["actual", "expected"])
def test_rename_lines_the_layers_up(here, renames):
    more = {"actual": "", "expected": ""} | {renames: "rename: {p: a, q: b}"}
    names = {role: "{text: p}, {text: q}" if role == renames else "{text: a}, {text: b}" for role in more}
    sides = (side("named", f"[{gain}, {names[role]}]", more[role]) for role, gain in (("actual", 2), ("expected", 1)))
    assert blamed(here.expect(check(*sides), "failed")) == ["a"]


@pytest.mark.parametrize(
    "actual, expected, words",
    [
        pytest.param(
            side("named", "[1, {text: norm1}, {text: b}]"),
            side("named", "[1, {text: norm_1}, {text: b}]"),
            ["only in actual: `norm1`", "only in expected: `norm_1`", "Did you mean"],
            id="has another name",
        ),
        pytest.param(
            side("shaped", "[32, 8]"), side("shaped", "[8, 32]"), ["[32, 8] in actual"], id="has another shape"
        ),
        pytest.param(
            side("repeated", "[1]"), side("repeated", "[2]"), ["1 time in actual and 2"], id="runs more often"
        ),
        pytest.param(side("frozen", "[1.1]"), side("frozen", "[1.1]"), ["cannot be changed"], id="cannot be replaced"),
    ],
)
def test_a_layer_is_unchecked_if_it(here, actual, expected, words):
    assert kinds(here.expect(check(actual, expected), "failed", *words)) == {"unchecked"}
    here.expect(check(actual, expected, more="accept: [unchecked]"), "passed")


def test_joined_axes_are_the_same_layer(here):
    here.expect(check(side("shaped", "[8, 32]"), side("shaped", "[2, 4, 32]")), "passed")


def test_a_port_may_lack_a_layer_that_computes_nothing(here):
    here.expect(check(side("plain", "[1]"), side("dropping", "[]")), "passed", "lacks `drop`")


def test_keys_leaves_a_layer_out(here):
    sides = (side("plain", f"[{gain}]", "keys: ['!a']") for gain in (2, 1))
    assert blamed(here.expect(check(*sides), "failed")) == ["b"]


def test_a_result_that_actual_lacks_is_never_accepted(here):
    actual, expected = side("plain", "[1]", "keys: ['!output']"), side("plain", "[1]")
    here.expect(check(actual, expected, more="accept: [unchecked]"), "failed", "only in expected: output")


def test_each_layer_is_held_to_its_own_dtype(here):
    expected = side("mixed", "[false, 1]")
    here.expect(check(side("mixed", "[true, 1]"), expected), "passed", "1 in bfloat16")
    assert blamed(here.expect(check(side("mixed", "[true, 1.0001]"), expected), "failed")) == ["a"]


def test_a_long_sum_may_be_added_one_by_one(here):
    here.expect(check(side("serial", "[true]"), side("serial", "[false]"), inputs(shape="[64, 8192]")), "passed")


def test_cancelling_code_before_a_layer_is_allowed_for(here):
    sides = (side("offset", f"[{{text: {dtype}}}]") for dtype in ("float16", "float32"))
    assert here.expect(check(*sides, inputs("float16")), "passed").entries[0].own_error > 4


def test_a_layer_that_rounding_drowns_is_unchecked(here):
    here.expect(check(side("drowned", "[]"), side("drowned", "[]"), inputs("bfloat16")), "failed", "would not show")


def test_a_table_of_large_angles_excuses_no_fault(here):
    def rotary(base):
        return check(side("rotary", f"[{base}]"), side("rotary", "[10000]"), inputs("bfloat16"))

    here.expect(rotary(10000), "passed")
    assert blamed(here.expect(rotary(10100), "failed")) == ["a"]


@pytest.mark.parametrize(
    "tolerance, status",
    [
        ("{l2: 0.02}", "passed"),
        ("{l2: 0.005}", "failed"),
        ("{preset: rounding, eps: 2**-8}", "passed"),
        ("{per_key: {a: {rtol: 0.02}}}", "passed"),
        ("{per_key: {b: {rtol: 0.02}}}", "failed"),
    ],
)
def test_a_tolerance_is_for_each_layers_own_error(here, tolerance, status):
    case = here.expect(gained("plain", 1.01, f"tolerance: {tolerance}"), status)
    assert blamed(case) == (["a"] if status == "failed" else [])


def test_the_suggested_eps_passes(here):
    suggested = here.expect(gained("plain", 1.001), "failed").would_pass.partition(" (for")[0]
    here.expect(gained("plain", 1.001, f"tolerance: {suggested}"), "passed")


def test_a_failure_without_isolate_suggests_it(here):
    here.expect(gained("plain", 2).replace("isolate: true", "isolate: false"), "failed", "`isolate: true`")


def test_an_audit_finds_no_survivor(project):
    project.spec(language("bfloat16", layers="'blocks.0.*'"))
    code, text = project.cli("audit", "spec.yaml")
    assert code == 0, text
