import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import DataError
from survey_stats.report import projection


def exhibits(estimates, **options):
    return ss.Report("T", {}, estimates, sections=["maps"], **options).document.sections[0].blocks


def areas(name, *codes):
    return ss.Population.from_cells(pd.DataFrame({name: codes, "n": 1}), area=name, count="n")


def square_kilometres(shape, view):
    rings = projection.outline(shape, view).to_polygons()
    return sum(x[:-1, 0] @ x[1:, 1] - x[1:, 0] @ x[:-1, 1] for x in rings) / 2 * 6371**2


def test_outlines_have_the_states_published_areas():
    boundaries = areas("state", "CO", "Wyoming").boundaries()
    shapes, views = boundaries.shapes, projection.projections(boundaries)
    found = {shape.area: square_kilometres(shape, views[shape.region]) for shape in shapes}
    assert found == pytest.approx({0: 269_601, 1: 253_335}, rel=0.01)


def test_each_county_has_its_own_value_and_gaps_are_shown_as_such(southwest):
    estimates = southwest[1].scenario()
    table, (shares, widths) = estimates.tidy().set_index("fips"), exhibits(estimates)
    shapes = estimates.population.boundaries().shapes
    order = [table.index[shape.area] for shape in shapes if shape.area is not None]
    for exhibit, expected in (
        (shares, table.estimate),
        (widths, (table.conf_high - table.conf_low) / 2),
    ):
        blank, filled, *_ = exhibit.content.axes[0].collections
        assert_allclose(filled.get_array(), 100 * expected[order], rtol=1e-6)
        assert len(blank.get_paths()) == 1 and "not drawn: 'Nowhere, New Mexico'" in exhibit.caption
    centres = pd.DataFrame([path.vertices.mean(axis=0) for path in filled.get_paths()], order)
    assert (centres[0].idxmin(), centres[1].idxmin()) == ("04027", "04023")  # Yuma, Santa Cruz


def test_codes_that_only_look_like_fips_get_no_map(southwest):
    [words] = exhibits(
        ss.simulate(
            ss.logit("y ~ 1", southwest[0].spec.sample.data), areas("zip", "12086"), area_sd=0.3
        )
    )
    assert "There is no map" in words


def geojson(*codes):
    ring = np.array([[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]) * 1000
    polygons = (
        [(ring + 4000 * i).tolist(), (ring / 3 + 4000 * i + 1000).tolist()]
        for i in range(len(codes))
    )
    features = [
        {
            "properties": {"name": "x", "CODE": code},
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for code, rings in zip(codes, polygons, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def test_the_users_geojson_with_holes_and_plane_coordinates():
    boundaries = areas("town", "007", "B", "C").boundaries(geojson("b", 7, "D"))
    shapes = boundaries.shapes
    assert [shape.area for shape in shapes] == [1, 0, None]
    assert square_kilometres(
        shapes[0], projection.projections(boundaries)[""]
    ) / 6371**2 == pytest.approx(8e6)
    with pytest.raises(DataError, match=r"such as 'A'\. The properties are 'id', 'name', 'CODE'"):
        areas("town", "A").boundaries(geojson("b"))
    with pytest.raises(DataError, match="not a GeoJSON"):
        areas("town", "A").boundaries({"type": "Topology"})
