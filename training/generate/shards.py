"""A shard, the unit of labelling: its content depends on the settings and its number alone."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random

from batchmate.arena.client.child import EngineError
from batchmate.arena.client.driver import EngineSpec
from batchmate.board.game import Game
from batchmate.common.errors import JobError, OptionError
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.files.writing import write_chunks
from batchmate.data.formats.pgn_scores import CENTIPAWNS
from batchmate.training.generate.games import LabelledLine, play_game
from batchmate.training.generate.nnue.teacher import NnueTeacher
from batchmate.training.generate.starts import SHARES, Start, choose_start
from batchmate.training.generate.teacher import DEFAULT_OPTIONS, Teacher, TeacherLimit, UciTeacher

MAX_FAILURES_IN_A_ROW = 4


@dataclass(frozen=True)
class LabelSettings:
    engine: EngineSpec | Path  # a UCI engine, or a `.nnue` file
    limit: TeacherLimit = field(default_factory=TeacherLimit)
    seed: int = 0
    starts: Mapping[str, float] = field(default_factory=SHARES.copy)
    bad_moves: float = 0.25  # the chance of a side line at each position of a game
    temperature: int = 0  # centipawns; a network draws each move from a softmax of the scores
    book: tuple[str, ...] = ()  # FENs, for the starts of kind "opening"
    timeout: float = 60.0  # seconds for one search
    teacher_name: str | None = None  # what every worker's engine must call itself

    def __post_init__(self) -> None:
        if not 0 <= self.bad_moves <= 1:
            raise OptionError(f"the chance of a bad move is from 0 to 1, not {self.bad_moves}")

    def describe(self, teacher_name: str) -> dict[str, object]:
        """What decides the labels, but for the book. The engine's path may differ by machine."""
        engine = self.engine if isinstance(self.engine, EngineSpec) else EngineSpec(())
        return {
            "teacher": teacher_name,
            "arguments": engine.command[1:],
            "options": dict(engine.options),
            **asdict(self.limit),
            "seed": self.seed,
            "starts": dict(self.starts),
            "bad_moves": self.bad_moves,
            **({"temperature": self.temperature} if self.temperature else {}),
        }

    @contextmanager
    def start_teacher(self) -> Iterator[Teacher]:
        with ExitStack() as stack:
            if isinstance(self.engine, Path):
                teacher: Teacher = NnueTeacher(self.engine, self.limit)
            else:
                teacher = engine = UciTeacher(self.engine, self.limit, self.timeout)
                stack.enter_context(closing(engine)).prepare(DEFAULT_OPTIONS)
            if self.teacher_name not in (None, teacher.name):
                raise JobError(f"a worker's teacher is {teacher.name}, not {self.teacher_name}")
            yield teacher


def write_shard(
    settings: LabelSettings, number: int, size: int, path: Path, origin: Mapping[str, object]
) -> None:
    write_chunks(path, label_shard(settings, number, size, origin))


def label_shard(
    settings: LabelSettings, number: int, size: int, origin: Mapping[str, object] | None = None
) -> list[Chunk]:
    """Label `size` positions. A smaller shard of the same number is the start of a larger one."""
    encoder = Encoder()
    if isinstance(settings.engine, Path):
        teacher = NnueTeacher(settings.engine, settings.limit)
        label_with_network(settings, teacher, number, size, encoder)
    else:
        label_with_engine(settings, number, size, encoder)
    return encoder.finish_chunks(Notes(CENTIPAWNS, {**(origin or {}), "shard": number}))


def label_with_network(
    settings: LabelSettings, teacher: NnueTeacher, shard: int, size: int, encoder: Encoder
) -> None:
    labeller = teacher.labeller(settings.temperature, settings.bad_moves)
    random = Random(f"{settings.seed}/{shard}")
    while encoder.entries < size:
        start = draw_start(settings, teacher, random)
        encoder.start_game()
        labeller.add_game(encoder, size, Game(start.fen), start.to_the_end, random.getrandbits(64))


def label_with_engine(settings: LabelSettings, shard: int, size: int, encoder: Encoder) -> None:
    with closing(play_games(settings, shard)) as games:
        while encoder.entries < size:
            encoder.start_game()
            for line in next(games):
                encoder.result_unknown = line.is_unfinished
                for index, label in enumerate(line.labels[: size - encoder.entries]):
                    result = -line.result if index % 2 else line.result
                    encoder.add(line.game, label.move, label.score, result, index)


def play_games(settings: LabelSettings, shard: int) -> Generator[list[LabelledLine], None, None]:
    """Play the shard's games, restarting a teacher that fails.

    The interrupted game is played again, so that a chance failure leaves no trace. One that fails
    twice is left out, in case it is the position that the teacher cannot bear.
    """
    number = failures = 0
    while True:
        try:
            with settings.start_teacher() as teacher:
                while True:
                    yield play_numbered_game(settings, teacher, shard, number)
                    number, failures = number + 1, 0
        except EngineError as error:
            failures += 1
            if failures == MAX_FAILURES_IN_A_ROW:
                raise JobError(f"{error} (the last of {failures} failures in a row)") from None
            if failures > 1:
                number += 1


def play_numbered_game(
    settings: LabelSettings, teacher: Teacher, shard: int, number: int
) -> list[LabelledLine]:
    random = Random(f"{settings.seed}/{shard}/{number}")
    teacher.new_game(seconds=settings.timeout)
    return play_game(teacher, draw_start(settings, teacher, random), settings.bad_moves, random)


def draw_start(settings: LabelSettings, teacher: Teacher, random: Random) -> Start:
    kinds = sorted(settings.starts)
    (kind,) = random.choices(kinds, [settings.starts[kind] for kind in kinds])
    return choose_start(kind, teacher, settings.book, random)
