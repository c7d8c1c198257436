// The keys and buttons, and the start.

const ACTIONS = {
  back: () => step(-1),
  forward: () => step(1),
  first: toFirst,
  last: toLast,
  leave: () => showLine(null),
  nextMark: () => seek(1),
  flip: () => toggle("flipped"),
};
const KEYS = {
  arrowleft: ACTIONS.back, arrowright: ACTIONS.forward, home: ACTIONS.first, end: ACTIONS.last,
  n: ACTIONS.nextMark, p: () => seek(-1), b: toggleLine, escape: ACTIONS.leave,
  f: ACTIONS.flip, a: () => toggle("arrows"), "[": () => turnGames(-1), "]": () => turnGames(1),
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
  addEventListener("popstate", openAddress);
  for (const [id, action] of Object.entries(ACTIONS)) $(id).addEventListener("click", action);
  $("games").addEventListener("change", () => openGame(report.games[$("games").selectedIndex]));
  listenToGraph();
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
