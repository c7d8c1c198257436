// The address: #game/position, then /line/length while a line is on the board.
// Each game that is opened gets an entry in the browser's history.

const ADDRESS_PAUSE_MS = 350; // Browsers refuse changes that come much faster.

// The game of the history's current entry, and the last address within that game.
const entry = { game: null, address: null };
let addressTimer = null;

function address() {
  const { game, index, line } = view;
  return `#${[game.number, index, ...(line ? [line.name, line.length] : [])].join("/")}`;
}

function saveAddress() {
  if (view.game === entry.game) entry.address = address();
  addressTimer ??= setTimeout(writeAddress, ADDRESS_PAUSE_MS);
}

function writeAddress() {
  addressTimer = null;
  if (location.hash !== entry.address) history.replaceState(null, "", entry.address);
  if (view.game === entry.game) return;
  Object.assign(entry, { game: view.game, address: address() });
  history.pushState(null, "", entry.address);
}

function openAddress() {
  const [, number, index, name, length] = location.hash.match(/^#?([^/]*)\/?(\d*)(?:\/(better|\d)\/(\d+))?/);
  const found = report.games.find((game) => game.number === Number(number));
  entry.game = found ?? report.games[0];
  openGame(entry.game, found ? Number(index) : 0);
  if (found) showAlongLine(name, Number(length));
  else if (number) $("notice").textContent = `This report has no game ${number}. Here is game ${entry.game.number}.`;
}
