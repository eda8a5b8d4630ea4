import polars as pl

from firearmstats.geography.population import census_population
from firearmstats.geography.states import STATES, state_name, states_of_places


def test_states_are_found_in_places():
    places = pl.Series(["Elm, Il", "Oak, Lousiana", "Washington, D.C.", "Ash TX", "Workplace", None])
    assert states_of_places(places).to_list() == ["Illinois", "Louisiana", "District of Columbia", "Texas", None, None]


def test_no_state_is_taken_for_another():
    assert all(state_name(name.upper()) == name for name in STATES.values())
    assert state_name("Virgin Islands") is None


def test_states_add_up_to_the_nation():
    states = census_population(by_state=True).group_by("year").agg(pl.col("population").sum())
    both = states.join(census_population(by_state=False), on="year")
    assert ((both["population"] / both["population_right"] - 1).abs() < 0.01).all()
