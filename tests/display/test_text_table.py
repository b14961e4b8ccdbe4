from rt_sonar.display.text_table import text_table


def test_numbers_stand_to_the_right_and_words_to_the_left():
    table = text_table(["label", "right", "note"], [["cylinder", 111, "wide"], ["rock", "9.5%", ""]])
    assert table.splitlines() == ["label     right  note", "cylinder    111  wide", "rock       9.5%"]


def test_a_table_without_rows_is_its_header():
    assert text_table(["label", "right"], []) == "label  right"
