import io

import pytest

from batchmate.common.text import MAX_BLANK_RUN, TextError, read_lines


def read(data, encoding=None):
    return list(read_lines(io.BufferedReader(io.BytesIO(data)), encoding))


def text_of(data):
    return "".join(line.text for line in read(data)).removeprefix("\ufeff")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Müller", "Šari", "½-½", "±", "“gut”", "Weiß", "Þór"])
@pytest.mark.parametrize(
    "form", ["{}", "1. e4 {{{}}} *\r\n", "1. e4 *\n" * 2000 + '[White "{}"]'], ids=len
)
def test_one_accent_is_enough_however_short_or_long_the_file(encoding, word, form):
    assert text_of(form.format(word).encode(encoding)) == form.format(word)


def test_files_of_two_encodings_may_be_joined():
    assert text_of("Réti\n".encode("cp1252") + "丁立人\n".encode("utf-8-sig")) == "Réti\n丁立人\n"


def test_lines_know_their_place_in_the_file():
    data = "\ufeffa\r\n\r\n\r\nb".encode("utf-16-be")
    assert [line[:3] for line in read(data)] == [(1, 0, 8), (2, 8, 12), (4, 16, 18)]


def test_endless_blank_lines_are_refused():
    with pytest.raises(TextError, match="1 MiB of blank lines"):
        read((b" " * 1023 + b"\n") * (MAX_BLANK_RUN // 1000))


def test_text_that_is_not_in_the_named_encoding_is_refused():
    with pytest.raises(TextError, match="not utf-8"):
        read("é".encode("cp1252"), "utf-8")
