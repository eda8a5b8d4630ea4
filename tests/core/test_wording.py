from firearmstats.core.wording import listing, number, percent, with_interval


def test_numbers_keep_only_the_digits_that_mean_something():
    assert [number(value) for value in (0.000512345, 2.5, 1_198_737)] == ["0.000512", "2.50", "1,200,000"]
    assert with_interval(40_012.3, 39_950.2, 40_074.9, "a year") == "40,012 a year (95% interval 39,950 to 40,075)"


def test_no_probability_reads_as_certain():
    assert [percent(value) for value in (0, 0.5, 1)] == ["under 1%", "50%", "over 99%"]


def test_long_lists_are_cut():
    assert listing("abcd", 2) == "a, b and 2 more"
