// Making the page's elements.

const $ = (id) => document.getElementById(id);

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
