import itertools
import random
from xml.etree import ElementTree

import pytest

from gpu_sandbox.model import graph
from gpu_sandbox.model.sandbox import Sandbox
from gpu_sandbox.report import picture
from gpu_sandbox.report.picture_layout import lay_out
from tests.reports import toy
from tests.support import ROOT, cli


def test_every_component_and_edge_is_drawn_and_names_stay_text(tmp_path):
    odd = {'<b a="&">\x01': ("]]>", {"x": b""})}
    cli("show", toy.write(tmp_path / "a", toy.parts() | odd), "--picture", tmp_path / "a.svg")
    svg = ElementTree.parse(tmp_path / "a.svg")
    names = {text.text for text in svg.iterfind(".//{*}text[@class='name']")}
    assert names == {*toy.parts(), '<b a="&">?'}
    curves = [p.get("class") for p in svg.iterfind(".//{*}path") if "C" in p.get("d")]
    assert sorted(curves) == ["edge dlopen", "edge needed", "edge optional", "edge uses"]


def test_nothing_overlaps_in_any_graph():
    for seed in range(60):
        rng = random.Random(seed)
        names = [str(n) for n in range(rng.randint(1, 12))]
        edges = [pair for pair in itertools.permutations(names, 2) if rng.random() < 0.15]
        layout = lay_out("0", names, edges, 50, 10)
        for (a, b), route in layout.routes.items():
            assert {route[0], route[-1]} == {layout.nodes[a], layout.nodes[b]}
            assert all(y.column == x.column + 1 for x, y in itertools.pairwise(route))
        slots = {*layout.nodes.values(), *itertools.chain(*layout.routes.values())}
        for slot in slots:
            assert abs(slot.y - layout.height / 2) <= (layout.height - slot.height) / 2 + 1e-6
        for a, b in itertools.combinations(slots, 2):
            assert a.column != b.column or abs(a.y - b.y) > (a.height + b.height) / 2 - 1e-6


@pytest.mark.real
def test_the_readmes_picture_has_the_default_sandboxs_components_and_edges(real_sandbox):
    def outline(svg):  # Sizes of what is compiled here vary with the compiler.
        root = ElementTree.fromstring(svg)
        titles = sorted(title.text for title in root.iterfind(".//{*}title"))
        return titles, sorted(path.get("class") for path in root.iterfind(".//{*}path"))

    sandbox = Sandbox(real_sandbox)
    drawn = picture.draw(sandbox, graph.build(sandbox))
    assert outline((ROOT / "docs/graph.svg").read_bytes()) == outline(drawn), (
        "Run: gpu-sandbox show bazel-bin/runtimes/cuda/sandbox --picture docs/graph.svg"
    )
