// The board, its arrows and the gauge beside it.

const SQUARE = 45;
const PIECE_NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

const litSquares = (move) => (move?.[3] ?? move?.[1])?.match(/../g) ?? [];

function corner(square) {
  const file = square.charCodeAt(0) - 97, rank = square[1] - 1;
  return (view.flipped ? [7 - file, rank] : [file, 7 - rank]).map((steps) => steps * SQUARE);
}

function tile(square, kind) {
  const [x, y] = corner(square);
  return svg("rect", { x, y, width: SQUARE, height: SQUARE, class: kind });
}

function drawSquares(moved) {
  const tiles = [], labels = [];
  for (const [column, file] of [..."abcdefgh"].entries()) {
    for (let rank = 1; rank <= 8; rank++) {
      const [x, y] = corner(file + rank);
      tiles.push(tile(file + rank, (column + rank) % 2 ? "dark" : "light"));
      if (x === 0) labels.push(svg("text", { x: 2, y: y + 8 }, rank));
      if (y === 7 * SQUARE) labels.push(svg("text", { x: x + 39, y: y + 43 }, file));
    }
  }
  $("squares").replaceChildren(...tiles, ...moved.map((square) => tile(square, "moved")), ...labels);
}

function drawPieces(moves) {
  const changes = view.game.start + moves.map((move) => move[2]).join("");
  const board = new Map(changes.match(/.../g).map((change) => [change.slice(0, 2), change[2]]));
  const pieces = [...board].filter(([, letter]) => letter !== ".").map(([square, letter]) => {
    const [x, y] = corner(square), kind = letter.toLowerCase();
    const href = `#${kind === letter ? "black" : "white"}-${PIECE_NAMES[kind]}`;
    return svg("use", { href, x, y, "data-square": square });
  });
  $("pieces").replaceChildren(...pieces);
}

function arrow({ line, share }, rank) {
  const move = line[0][1];
  const [[x, y], [toX, toY]] = move.match(/../g).map((square) => corner(square).map((at) => at + SQUARE / 2));
  const tip = Math.hypot(toX - x, toY - y) - 4, degrees = (Math.atan2(toY - y, toX - x) * 180) / Math.PI;
  const half = 1.5 + 3 * Math.sqrt(rank ? share : Math.max(share, 0.5)), neck = tip - 6 - 2.4 * half;
  const edge = [[10, half], [neck, half], [neck, 3 + 1.7 * half]];
  const points = [...edge, [tip, 0], ...edge.map(([along, out]) => [along, -out]).reverse()].join(" ");
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return svg("polygon", { points, transform, class: rank ? null : "best", "data-move": move });
}

function badge(square, mark) {
  const [left, top] = corner(square);
  const x = Math.min(left + 40, 8 * SQUARE - 9), y = Math.max(top + 5, 9);
  const symbol = svg("text", { x, y: y + 3.2 }, report.marks[mark].symbol);
  return svg("g", { class: mark }, svg("circle", { cx: x, cy: y, r: 8 }), symbol);
}

function drawBoard() {
  const { moves, favourites, mark, wdl } = shown(), lit = litSquares(moves.at(-1));
  drawSquares(lit);
  drawPieces(moves);
  $("arrows").replaceChildren(...(view.arrows ? favourites.map(arrow).reverse() : []));
  $("badge").replaceChildren(mark ? badge(lit[1], mark) : "");
  $("board").classList.toggle("in-line", Boolean(view.line));
  $("gauge").classList.toggle("flipped", view.flipped);
  [...$("gauge").children].forEach((part, rank) => (part.style.flexGrow = wdl[2 - rank]));
}
