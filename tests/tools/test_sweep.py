import random
from contextlib import ExitStack, closing

import pytest

from tests.conftest import interpreter_or_skip
from tests.support.paths import ROOT
from tools.sweep.cases import Case, cases_of
from tools.sweep.hosts import OLD_RELEASES, Host, hosts_for
from tools.sweep.recipes import RECIPES
from tools.sweep.trial import Fate, try_case

pytestmark = pytest.mark.slow

_DICE = random.Random(0)
SLICE = [str(_DICE.choice(cases_of(op))) for op in _DICE.sample(sorted(RECIPES), 80)]
# Each of these was once passed by `inspect`, or exported, and then failed or differed.
FOUND = [
    "ArgMax rank=6",
    "BiasAdd rank=7",
    "BroadcastTo T=int8",
    "Conv2D groups=2 then=BiasAdd,Relu",
    "Conv2DBackpropInput groups=2",
    "CumulativeLogsumexp exclusive=True",
    "DecodeBmp channels=4",
    "DecodeRaw bytes=[b'',b'']",
    "DeepCopy T=uint32",
    "DepthwiseConv2dNative strides=(2,1,3)",
    "DepthwiseConv2dNativeBackpropInput data_format=NCHW",
    "Digamma values=ties",
    "ExtractVolumePatches strides=(5,5,5)",
    "FakeQuantWithMinMaxArgs bits=16",
    "FakeQuantWithMinMaxVars bounds=(0.0,0.0) operands=fed",
    "FusedBatchNormV3 read=moments",
    "NonMaxSuppressionWithOverlaps",
    "QuantizeAndDequantizeV3 values=ties",
    "RFFT length=400",
    "ReverseV2 T=uint32",
    "Softmax rank=6",
    "SparseBincount",
    "Substr part=(1,99)",
    "TopKV2 k=19 sorted=False",
    "UnsortedSegmentSum ids=[1,-1,0,-3,1] operands=fed",
]
NEED_A_PASS = [
    "ConjugateTranspose rank=3",
    "CombinedNonMaxSuppression",
    "CombinedNonMaxSuppression boxes=2 clip_boxes=False spread=-4",
    "CombinedNonMaxSuppression boxes_per_class=3 operands=unshaped pad_per_class=True sizes=(2,30)",
    "CombinedNonMaxSuppression least=2.0",
    "StatelessRandomNormalV2",
    "StatelessRandomUniformIntV2 Tseed=int64 algorithm=1",
]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    for release in ("local", *OLD_RELEASES):
        interpreter_or_skip(release)
    with ExitStack() as stack:
        made = hosts_for(OLD_RELEASES, tmp_path_factory.mktemp("results"))
        yield [stack.enter_context(closing(host)) for host in made]


@pytest.mark.parametrize("name", SLICE + FOUND)
def test_no_release_disagrees_in_silence(hosts, tmp_path, name):
    results = list(try_case(Case.named(name), hosts, tmp_path))
    assert [str(result) for result in results if result.fate.is_fault] == []
    assert name not in FOUND or results[0].fate is not Fate.INVALID


@pytest.mark.parametrize("name", NEED_A_PASS)
def test_it_is_exported_right_for_every_release(hosts, tmp_path, name):
    results = list(try_case(Case.named(name), hosts, tmp_path))
    assert [str(result) for result in results if result.fate is not Fate.RIGHT] == []


@pytest.mark.parametrize(
    ("name", "detail"), [("Pad Tpaddings=int64", "abort"), ("EuclideanNorm axes=none", "differ")]
)
def test_it_finds_a_release_that_is_not_as_the_catalog_says(hosts, tmp_path, name, detail):
    with closing(Host("impostor", "2.4", interpreter_or_skip("1.15.5"), tmp_path)) as impostor:
        results = list(try_case(Case.named(name), [*hosts[:2], impostor], tmp_path))
    faults = [result for result in results if result.fate.is_fault]
    assert [result.fate for result in faults] == [Fate.MISSED, Fate.SILENT]
    assert all(detail in result.detail for result in faults)


def test_the_docs_count_its_ops_and_cases():
    count = sum(len(cases_of(op)) for op in RECIPES)
    page = (ROOT / "docs" / "sweep.md").read_text(encoding="utf-8")
    assert f"{count:,} cases of {len(RECIPES)} ops" in page
