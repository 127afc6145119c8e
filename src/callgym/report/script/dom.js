// Making elements. Text only ever becomes a text node, so nothing in a log is read as markup.

/** An HTML element, as in `el("a.chip", { href }, "text")`. Children may be nested lists; empty ones are left out. */
export function el(name, ...content) {
  return filled((tag) => document.createElement(tag), name, content);
}

export function svgEl(name, ...content) {
  return filled((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, content);
}

function filled(create, name, content) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [attribute, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(attribute, value);
    else if (isGiven(value)) element.setAttribute(attribute, value === true ? "" : value);
  }
  for (const child of content.flat(Infinity)) {
    if (isGiven(child)) element.append(child);
  }
  return element;
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}

/** A section that opens. Its body is built when it first does, since most never do. */
export function folded(name, summary, body, isOpen = false) {
  const details = el(`details.${name}`, { open: isOpen }, el("summary", summary));
  const fill = () => {
    if (details.open && details.children.length === 1) details.append(el("div", body()));
  };
  details.addEventListener("toggle", fill);
  fill();
  return details;
}
