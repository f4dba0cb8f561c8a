import pytest

from grader.core.names import user_key


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "ada",
            "Ada ",
            " ADA",
            "\u0430d\u0430",
            "\u0391DA",
            "ａｄａ",
            "a\u200bda",
            "ada\u00a0",
            "ada\ufe0f",
            "𝐚𝐝𝐚",
            "ada\u3164",
        ],
        ["Ian Li", "\u0406an  Li", "ian\tli", "ian \u200b li"],
        ["José", "JOSE\u0301", "J\u043esé"],
        ["Иван", "ИВАН", "иван"],
        ["Νίκος", "νίκος", "ΝΊΚΟΣ"],
    ],
)
def test_spellings_that_look_alike_are_one_user(spellings):
    assert len(set(map(user_key, spellings))) == 1


def test_different_names_stay_apart():
    names = ["ada", "adam", "a da", "José", "Jose", "li", "1i", "Ii", "am", "arn", "李明", "李朋", "Иван", "Ivan"]
    assert len(set(map(user_key, names))) == len(names)
