"""A UCI engine whose move and score depend on the position alone, and which fails on request.

Option `Fault` strikes at search number `After`; with `Once` naming a file, only until it exists.
"""

import sys
import time
from pathlib import Path

from batchmate.board.game import Game

options = {"Fault": "none", "After": "1", "Once": "", "Score": "", "Log": "", "UCI_Chess960": ""}


def read_position(text):
    start, _, moves = text.partition(" moves ")
    fen = None if start == "startpos" else start.removeprefix("fen ")
    return Game(fen, moves.split(), chess960=options["UCI_Chess960"] == "true")


def due_fault(searches):
    if searches < int(options["After"]):
        return "none"
    if options["Once"]:
        try:
            Path(options["Once"]).touch(exist_ok=False)  # Of two engines at once, just one wins.
        except FileExistsError:
            return "none"
    return options["Fault"]


def answer(game, fault):
    if fault == "crash":
        sys.exit("out of cheese")
    time.sleep({"hang": 600, "slow": 0.3}.get(fault, 0))
    moves = game.legal_moves()
    move = "a1a1" if fault == "illegal" else moves[game.key % len(moves)]
    if fault != "mute":
        print(f"info depth 3 score {options['Score'] or f'cp {game.key % 100}'} pv {move}")
    print("bestmove", move, flush=True)


def main():
    searches = 0
    for line in sys.stdin:
        if options["Log"]:
            with Path(options["Log"]).open("a") as log:
                log.write(line)
        word, _, rest = line.strip().partition(" ")
        if word == "uci":
            print('id name Faulty "1"')
            print(*(f"option name {name} type string default" for name in options), sep="\n")
            print("uciok", flush=True)
        elif word == "setoption":
            name, _, value = rest.removeprefix("name ").partition(" value ")
            options[name] = value
        elif word == "isready":
            print("readyok", flush=True)
        elif word == "position":
            game = read_position(rest)
        elif word == "go":
            searches += 1
            answer(game, due_fault(searches))
        elif word == "quit":
            return


if __name__ == "__main__":
    main()
