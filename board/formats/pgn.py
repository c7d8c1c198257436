"""Reading a PGN game. Each token becomes a part of it, or the game is refused.

python-chess's own reader passes over what it does not know, and so turns `2. N f3` into `2. f3`.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

import chess
import chess.pgn

from batchmate.board.formats.pgn_text import DASH, RESULT, SQUARE, TOKEN, GameText
from batchmate.board.formats.pgn_writer import BRACES
from batchmate.board.game import MAX_PLIES, Game
from batchmate.common.errors import PositionError

MAX_VARIATION_DEPTH = 200
# The tags that change what the moves mean.
VITAL_TAGS = ("FEN", "SetUp", "Variant", "Result")
TAG_NAMES = {name.lower(): name for name in (*chess.pgn.TAG_ROSTER, *VITAL_TAGS)}
# Games that were not decided at the board. They stay as they are written, and name no winner.
FORFEIT = re.compile(r"0-0|[-+][-/:][-+]|1/2-0|0-1/2")
NAGS = {
    symbol: nag
    for nag, symbols in {
        1: "!",
        2: "?",
        3: "!! ‼",
        4: "?? ⁇",
        5: "!? ⁉",
        6: "?! ⁈",
        7: "□",
        10: "=",
        13: "∞ ~",
        14: "⩲ += +/=",
        15: "⩱ =+ =/+",
        16: "± +/-",
        17: "∓ -/+",
        18: "+-",
        19: "-+",
        146: "N",
    }.items()
    for symbol in symbols.split()
}
SAN_LETTERS = str.maketrans("♔♕♖♗♘♚♛♜♝♞\u00d7:o", "KQRBNKQRBNxxO", "P♙♟+#")

Token = re.Match[str]
Step = Callable[[], object]


class PgnError(PositionError):
    """A game cannot be read. The message names the line."""


def parse_game(written: GameText, *, chess960: bool = False) -> chess.pgn.Game:
    """Marks such as `±` become NAGs, and `;` comments ordinary ones. The Result tag is spelt as
    the standard has it. A variation that cannot be played is kept as a comment."""
    parser = _GameParser(written)
    try:
        return parser.parse(chess960)
    except ValueError as error:
        line = written.line + written.text.count("\n", 0, parser.column)
        reason = "".join(filter(str.isprintable, str(error)))  # It may quote a tag.
        raise PgnError(f"line {line}: {reason}") from None


def first_position(game: chess.pgn.Game) -> Game:
    is_usual = "FEN" not in game.headers and "Variant" not in game.headers
    return Game() if is_usual else Game.from_board(game.board())


def standard_result(text: str) -> str:
    text = re.sub(DASH, "-", text.strip())
    if text in ("", "?", "*"):
        return "*"
    if re.fullmatch(RESULT, text):
        return {"10": "1-0", "01": "0-1"}.get(re.sub("[-: ]", "", text), "1/2-1/2")
    if FORFEIT.fullmatch(text):
        return text
    raise ValueError(f"the result {text[:20]!r} is not 1-0, 0-1, 1/2-1/2 or *")


class _GameParser:
    def __init__(self, written: GameText) -> None:
        self.text = written.text
        self.tokens = [one for one in TOKEN.finditer(self.text) if one.lastgroup != "space"]
        self.column = 0  # in the text, of the token that an error is about
        self.builder = chess.pgn.GameBuilder()
        self.builder.begin_game()
        self.tags = self.builder.game.headers

    def parse(self, chess960: bool) -> chess.pgn.Game:
        first = self._read_tags()
        self._check_brackets()
        last = self._read_result(first)
        if chess960 and not self.tags.is_chess960() and self.tags.variant() is chess.Board:
            self.tags["Variant"] = "Chess960"
        first_position(self.builder.game)  # Refuses other variants, and impossible positions.
        board = self.tags.board()
        self._check_numbers(first, last)
        for step in self._line(board, first, last, depth=0):
            step()
        self._read_after_result(last)
        return self.builder.result()

    def _each(self, first: int, last: int | None = None) -> Iterator[tuple[int, Token]]:
        for index in range(first, len(self.tokens) if last is None else last):
            self.column = self.tokens[index].start()
            yield index, self.tokens[index]

    def _read_tags(self) -> int:
        """Return the index of the first token after them."""
        first, seen, comments = 0, set(), []
        for index, token in self._each(0):
            if token.lastgroup == "bad_tag":
                raise ValueError(f'{token[0][:20]!r} must be a tag like [Result "*"]')
            if token.lastgroup == "tag":
                comments += self.tokens[first:index]
                first, name = index + 1, TAG_NAMES.get(token["name"].lower(), token["name"])
                value = re.sub(r'\\([\\"])', r"\1", token["value"])
                if name in seen and value != self.tags[name]:
                    if name in VITAL_TAGS:
                        raise ValueError(f"there are two {name} tags")
                    value = f"{self.tags[name]}; {value}"
                self.tags[name] = value.strip() if name in VITAL_TAGS else value
                seen.add(name)
        self.tokens[first - len(comments) : first] = comments
        return first - len(comments)

    def _check_brackets(self) -> None:
        self.closers: dict[int, int] = {}
        opened = []
        for index, token in self._each(0):
            text = token[0]
            # A comment that lacks its } runs on through the moves to the end of the next one.
            if text[0] == "{" and (text[-1] != "}" or SQUARE.search(text, 0, text.rfind("{"))):
                raise ValueError(f"the comment {text[:20].strip()!r} is not closed")
            if text[0] == "}":
                raise ValueError("a } closes no comment")
            if text == "(":
                opened.append(index)
            elif text == ")" and not opened:
                raise ValueError("a ) closes no variation")
            elif text == ")":
                self.closers[opened.pop()] = index
        if opened:
            self.column = self.tokens[opened[0]].start()
            raise ValueError("a variation's ( is not closed")

    def _level(self, first: int, last: int | None = None) -> Iterator[tuple[int, Token]]:
        """The tokens of one line of play, with only the ( of each of its variations."""
        index = first
        while index < (len(self.tokens) if last is None else last):
            self.column = self.tokens[index].start()
            yield index, self.tokens[index]
            index = self.closers.get(index, index) + 1

    def _read_result(self, first: int) -> int:
        """Return the index at which the moves end."""
        tagged = self.tags["Result"] = standard_result(self.tags["Result"])
        last = None
        for index, token in self._level(first):
            if token.lastgroup == "result":
                ending = standard_result(token[0])
                if tagged == "*":
                    self.tags["Result"] = ending
                elif ending not in (tagged, "*"):
                    raise ValueError(
                        f"the Result tag says {tagged}, but the moves end with {ending}"
                    )
                return index
            last = last if token.lastgroup == "comment" else index
        # Only the tag tells a double forfeit, 0-0, from castling.
        if last is not None and re.sub(DASH, "-", self.tokens[last][0]) == tagged:
            return last
        return len(self.tokens)

    def _check_numbers(self, first: int, last: int) -> None:
        """A number that goes back, or a late first one, shows that games have been mixed up."""
        previous = plies = 0
        for _, token in self._level(first, last):
            plies += token.lastgroup == "move"
            if token.lastgroup == "number" and (digits := token[0].rstrip(" .…")):
                number = int(digits)
                if number < previous or (number == 1 and plies >= 2):
                    raise ValueError(f"move {number} comes again; put a result between two games")
                if number > 1 and not plies and "FEN" not in self.tags:
                    raise ValueError(f"the game starts at move {number}, but has no FEN tag")
                previous = number

    def _line(self, board: chess.Board, first: int, last: int, depth: int) -> list[Step]:
        """The calls that build a line of play. They wait, as its last move may be illegal."""
        steps: list[Step] = []
        builder, plies = self.builder, 0
        for index, token in self._level(first, last):
            kind, text = token.lastgroup, token[0]
            if kind == "move":
                move = self._move(board, text)
                steps.append(partial(builder.visit_move, board, move))
                board.push(move)
                if (plies := plies + 1) > MAX_PLIES:
                    raise ValueError(f"a game may have at most {MAX_PLIES} plies")
            elif kind == "open":
                steps += self._variation(board if plies else None, index, depth + 1)
            elif kind == "nag":
                steps.append(partial(builder.visit_nag, int(text[1:])))
            elif nag := self._symbol(index, plies):
                steps.append(partial(builder.visit_nag, nag))
            elif kind in ("comment", "symbol", "result"):
                steps.append(partial(builder.visit_comment, _comment(text)))
            elif kind != "number":
                raise ValueError(f"{text[:20]!r} is not a move such as e4, Nxf3 or O-O, in English")
        return steps

    def _move(self, board: chess.Board, text: str) -> chess.Move:
        san = re.sub(DASH, "-", text.replace("e.p.", "").translate(SAN_LETTERS)).strip()
        move = board.parse_san(san.replace("0", "O") if "0-" in san else san)
        if not move and board.is_check():
            raise ValueError("a null move cannot answer a check")
        return move

    def _symbol(self, index: int, plies: int) -> int | None:
        text = self.tokens[index][0]
        if text == "N":  # A novelty, unless it may be the knight of `N f3`.
            after = self.tokens[index + 1 : index + 2]
            if not plies or (after and after[0][0][0] in "abcdefghx"):
                raise ValueError(f"{self.text[self.column : self.column + 4]!r} is not a move")
        return NAGS.get(re.sub(DASH, "-", text)) if len(text) <= 3 else None

    def _variation(self, board: chess.Board | None, index: int, depth: int) -> list[Step]:
        """`board` has the move that the variation replaces, if there is one."""
        end = self.closers[index]
        if board and depth <= MAX_VARIATION_DEPTH:
            before = board.copy(stack=1)
            before.pop()
            try:
                steps = self._line(before, index + 1, end, depth)
            except ValueError:
                pass
            else:
                if before.move_stack:
                    return [self.builder.begin_variation, *steps, self.builder.end_variation]
        text = self.text[self.tokens[index].start() : self.tokens[end].end()]
        return [partial(self.builder.visit_comment, _comment(text))]

    def _read_after_result(self, last: int) -> None:
        words = []
        for _, token in self._each(last + 1):
            if token.lastgroup != "comment" and SQUARE.search(token[0]):
                raise ValueError("there are moves after the result")
            words.append(_comment(token[0]))
        if words:
            self.builder.visit_comment(" ".join(words))


def _comment(token: str) -> str:
    text = token[1:-1] if token[0] == "{" else token.removeprefix(";")
    return text.strip().translate(BRACES)
