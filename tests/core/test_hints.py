import pytest

from rayising.core.hints import say, say_of_data, typed_in


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        ("python", ["subjects='my id'", "header=False", "max_degree=", "as_samples(data, rows='independent')"]),
        ("command", ["--subjects 'my id'", "--no-header", "--max-degree", "--rows independent"]),
        (
            "job",
            ['subjects = "my id"', "header = false", "max_degree", 'rows = "independent" in the data\'s options'],
        ),
    ],
)
def test_an_option_is_spelled_for_one_interface(interface, expected):
    with typed_in(interface):
        hints = [
            say("subjects", "my id"),
            say("header", False),
            say("max_degree"),
            say_of_data("rows", "independent"),
        ]
    assert hints == expected
    assert say("strata") == "strata="
