"use strict";
// A move is [SAN, its two squares, the squares that it changes], and scores are White's.
// Position 0 is the start, and position N is reached by the game's Nth half move.

const $ = (id) => document.getElementById(id);
const report = JSON.parse($("content").textContent);
const SQUARE = 45;
const PIECE_NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

// `line` is set while one of the engine's lines is on the board: {from, moves, length}.
const view = { game: null, index: 0, line: null, flipped: false, arrows: true };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children); // Strings become text nodes, never markup.
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS($("board").namespaceURI, tag), attributes, children);
const faint = (text) => html("span", { class: "faint" }, text);
const swatch = (color) => html("i", { class: `swatch ${color}` });
const percent = (share) => `${Math.round(100 * share)}%`;
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

const positions = () => view.game.positions;
const lastIndex = () => positions().length - 1;
const mover = (index) => ((view.game.firstPly + index) % 2 ? "white" : "black");
const moveNumber = (index) => Math.ceil((view.game.firstPly + index) / 2);
const numbered = (index, san) => `${moveNumber(index)}${mover(index) === "white" ? ". " : "…"}${san}`;
const marked = ({ move, mark }) => move[0] + (mark ? report.marks[mark].symbol : "");
const label = (index) => (index ? numbered(index, marked(positions()[index])) : "Start");

// The board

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

function badge({ move, mark }) {
  const [left, top] = corner(move[1].slice(2));
  const x = Math.min(left + 40, 8 * SQUARE - 9), y = Math.max(top + 5, 9);
  const symbol = svg("text", { x, y: y + 3.2 }, report.marks[mark].symbol);
  return svg("g", { class: mark }, svg("circle", { cx: x, cy: y, r: 8 }), symbol);
}

function drawBoard() {
  const { line, index } = view, position = positions()[index];
  const moves = positions().slice(1, (line?.from ?? index) + 1).map(({ move }) => move);
  if (line) moves.push(...line.moves.slice(0, line.length));
  drawSquares(moves.at(-1)?.[1].match(/../g) ?? []);
  drawPieces(moves);
  $("arrows").replaceChildren(...(view.arrows && !line ? position.favourites.map(arrow).reverse() : []));
  $("badge").replaceChildren(position.mark && !line ? badge(position) : "");
  $("board").classList.toggle("in-line", Boolean(line));
  $("gauge").classList.toggle("flipped", view.flipped);
  [...$("gauge").children].forEach((part, rank) => (part.style.flexGrow = position.wdl[2 - rank]));
}

// The notes beside it

function lineButtons(from, moves) {
  const buttons = moves.map(([san], step) => {
    const index = from + step + 1, length = step + 1;
    const current = view.line?.moves === moves && view.line.length === length;
    const text = step && mover(index) === "black" ? san : numbered(index, san);
    const click = () => show(view.index, { from, moves, length });
    return html("button", { click, "aria-current": current }, text);
  });
  return html("span", { class: "line" }, ...buttons.flatMap((button) => [button, " "]));
}

function judgement(index) {
  const { move, mark, loss } = positions()[index];
  const better = positions()[index - 1].favourites[0]?.line;
  if (!mark) {
    if (loss === null) return [faint(move[1] ? "The only move." : "A null move.")];
    if (better[0][0] === move[0]) return [faint("The search's favourite.")];
    return [faint(`The search's favourite was ${better[0][0]}.`)];
  }
  const forWhite = chances(positions()[index].wdl) / 1000, left = mover(index) === "white" ? forWhite : 1 - forWhite;
  const cost = ` ${capitalised(mover(index))}'s chances fall from ${percent(left + loss)} to ${percent(left)}.`;
  return [
    html("p", {}, html("b", { class: mark }, `${capitalised(mark)}.`), cost),
    html("p", {}, faint("Better: "), lineButtons(index - 1, better)),
  ];
}

function drawNotes() {
  const { index } = view, { score, mark, comment, favourites } = positions()[index];
  $("verdict").replaceChildren(
    html("h2", {}, html("span", { class: mark ?? null }, label(index)), html("span", {}, score)),
    html("div", {}, ...(index ? judgement(index) : [])),
    comment && html("p", { class: "comment" }, comment),
  );
  const rows = favourites.map(({ score, share, line }) =>
    html("div", { class: "favourite" }, html("b", {}, score), faint(percent(share)), lineButtons(index, line)));
  $("favourites").replaceChildren(faint(`Favourites for ${capitalised(mover(index + 1))}, by visits`), ...rows);
  $("favourites").hidden = !rows.length;
}

function sideCard(color) {
  const side = view.game[color], rating = view.game.ratings[capitalised(color)].replace(/^[?-]$/, "");
  const counts = Object.entries(report.marks).map(([mark, { symbol, plural }]) => {
    const click = () => seek(1, (index) => positions()[index].mark === mark && mover(index) === color);
    const title = `${side[plural]} ${side[plural] === 1 ? mark : plural}`;
    const attributes = { class: mark, title, "aria-label": title, disabled: !side[plural], click };
    return html("button", attributes, html("b", {}, side[plural]), ` ${symbol}`);
  });
  const accuracy = side.accuracy === null ? "–" : `${side.accuracy.toFixed(1)}%`;
  return html("div", { class: "side card" },
    html("p", { class: "name" }, swatch(color), playerName(view.game, color), faint(rating)),
    html("p", { class: "accuracy" }, html("b", {}, accuracy), "accuracy"),
    html("p", { class: "counts" }, ...counts));
}

function listMoves() {
  const cells = positions().flatMap((position, index) => {
    if (!index) return [];
    const kind = `${position.mark ?? ""} ${position.comment ? "noted" : ""}`;
    const button = html("button", { id: `move-${index}`, class: kind, click: () => show(index) }, marked(position));
    if (mover(index) === "white") return [faint(moveNumber(index)), button];
    return index === 1 ? [faint(moveNumber(index)), faint("…"), button] : [button];
  });
  $("moves").replaceChildren(...cells);
}

function listMarkedMoves() {
  const buttons = positions().flatMap(({ mark }, index) =>
    mark ? html("button", { class: mark, click: () => show(index) }, label(index)) : []);
  $("marked").replaceChildren(html("p", { class: "faint" }, "Marked moves"), ...buttons);
  $("marked").hidden = !buttons.length;
}

function markCurrentMove() {
  const list = $("moves"), button = $(`move-${view.index}`);
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button?.setAttribute("aria-current", "true");
  const top = button?.offsetTop ?? 0, margin = 56; // scrollIntoView would move the page as well.
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + margin - list.clientHeight), top - margin / 2);
}

// The graph

const across = (index) => index / Math.max(lastIndex(), 1);
const chances = ([white, draw]) => white + draw / 2;

function drawGraph() {
  const outline = (height) => {
    const points = positions().map(({ wdl }, index) => [1000 * across(index), 1000 - height(wdl)]);
    return [...points, [1000, points.at(-1)[1]]].join(" ");
  };
  const area = (kind, height) => svg("polygon", { class: kind, points: `0,1000 ${outline(height)} 1000,1000` });
  $("graph").replaceChildren(
    area("draw", ([white, draw]) => white + draw),
    area("white", ([white]) => white),
    svg("polyline", { points: outline(chances) }),
  );
  const dots = [], ticks = [], every = 5 * Math.ceil(lastIndex() / 120);
  positions().forEach(({ mark, wdl }, index) => {
    const left = `left: ${100 * across(index)}%`;
    if (mark) dots.push(html("i", { class: mark, style: `${left}; top: ${100 - chances(wdl) / 10}%` }));
    if (index && mover(index) === "white" && moveNumber(index) % every === 0) {
      ticks.push(html("span", { style: left }, moveNumber(index)));
    }
  });
  $("dots").replaceChildren(...dots);
  $("axis").replaceChildren(...ticks);
}

function drawOdds(index) {
  const parts = [["white", "White wins"], ["draw", "Draw"], ["black", "Black wins"]].map(([kind, name], rank) =>
    html("span", {}, swatch(kind), `${name} ${percent(positions()[index].wdl[rank] / 1000)}`));
  $("odds").replaceChildren(html("b", {}, label(index)), ...parts);
}

function indexUnder(pointer) {
  const { left, width } = $("plot").getBoundingClientRect();
  return clamp(Math.round(((pointer.clientX - left) / width) * lastIndex()));
}

// Moving about

const clamp = (index) => Math.min(Math.max(index, 0), lastIndex());
const playerName = (game, color) => game[color].name.replace(/^\??$/, capitalised(color));

// The chapters of a study have a title and no players.
function pairing(game) {
  const names = `${playerName(game, "white")} – ${playerName(game, "black")}`;
  return (names === "White – Black" && game.details.Event) || names;
}

function show(index, line = null) {
  Object.assign(view, { index: clamp(index), line });
  drawBoard();
  drawNotes();
  drawOdds(view.index);
  markCurrentMove();
  $("cursor").style.left = `${100 * across(view.index)}%`;
  history.replaceState(null, "", `#${view.game.number}/${view.index}`);
}

function openGame(place, index = 0) {
  const game = report.games[place];
  if (!game) return;
  view.game = game;
  $("games").selectedIndex = place;
  document.title = pairing(game);
  $("title").replaceChildren(`${pairing(game)} `, faint(game.result.replace("*", "")));
  const details = Object.entries(game.details).map(([tag, text]) => (tag === "Round" ? `Round ${text}` : text));
  $("details").textContent = details.join(" · ");
  $("sides").replaceChildren(sideCard("white"), sideCard("black"));
  listMoves();
  listMarkedMoves();
  drawGraph();
  show(index);
}

function openAddress() {
  const [number, index] = location.hash.slice(1).split("/").map((text) => parseInt(text) || 0);
  openGame(Math.max(report.games.findIndex((game) => game.number === number), 0), index);
}

function step(direction) {
  if (!view.line) return show(view.index + direction);
  const length = Math.min(view.line.length + direction, view.line.moves.length);
  show(view.index, length ? { ...view.line, length } : null);
}

// Goes to the nearest position in that direction that is wanted, round the ends of the game.
function seek(direction, wanted = (index) => positions()[index].mark) {
  const count = positions().length;
  for (let distance = 1; distance <= count; distance++) {
    const index = (view.index + direction * distance + count) % count;
    if (wanted(index)) return show(index);
  }
}

function enterLine() {
  const from = view.index - (positions()[view.index].mark ? 1 : 0);
  const moves = positions()[from].favourites[0]?.line;
  show(view.index, moves && !view.line ? { from, moves, length: 1 } : null);
}

function toggle(setting) {
  view[setting] = !view[setting];
  drawBoard();
}

const ACTIONS = {
  back: () => step(-1),
  forward: () => step(1),
  first: () => show(0),
  last: () => show(lastIndex()),
  nextMark: () => seek(1),
  flip: () => toggle("flipped"),
};
const KEYS = {
  arrowleft: ACTIONS.back, arrowright: ACTIONS.forward, home: ACTIONS.first, end: ACTIONS.last,
  n: ACTIONS.nextMark, p: () => seek(-1), b: enterLine, escape: () => show(view.index),
  f: ACTIONS.flip, a: () => toggle("arrows"),
  "[": () => openGame($("games").selectedIndex - 1), "]": () => openGame($("games").selectedIndex + 1),
};

function listen() {
  addEventListener("keydown", (event) => {
    const action = KEYS[event.key.toLowerCase()];
    // Many keyboards type [ and ] with AltGr or Option. Other such keys are the browser's.
    const isShortcut = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(event.key));
    if (!action || isShortcut) return;
    event.preventDefault();
    action();
  });
  addEventListener("hashchange", openAddress);
  for (const button of document.querySelectorAll("[data-action]")) {
    button.addEventListener("click", ACTIONS[button.dataset.action]);
  }
  $("games").addEventListener("change", () => openGame($("games").selectedIndex));
  fill($("plot"), {
    click: (event) => show(indexUnder(event)),
    pointermove: (event) => (event.buttons ? show : drawOdds)(indexUnder(event)),
    pointerleave: () => drawOdds(view.index),
  }, []);
}

function start() {
  const { games, broken, method } = report;
  $("games").append(...games.map((game) => html("option", {}, `${game.number}. ${pairing(game)}, ${game.result}`)));
  $("games").hidden = $("game-keys").hidden = games.length < 2;
  $("method").textContent = method;
  $("broken").hidden = !broken.length;
  $("broken").firstChild.textContent = `${broken.length} ${broken.length === 1 ? "game" : "games"} could not be read`;
  $("broken").lastChild.append(...broken.map((fault) => html("li", {}, fault)));
  listen();
  openAddress();
}

start();
