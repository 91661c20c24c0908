// Small helpers for building the page. Text is only ever set as text, since it may come from a log.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// Appends an element to `parent` and returns it. Inside a drawing it is an SVG element.
function add(parent, tag, attributes = {}, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

all(".needs-script").forEach((control) => (control.hidden = false));

// In a notebook's frame, a link within the page would lead to the notebook's own address.
if (location.protocol === "about:") {
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    event.preventDefault();
    location.hash = link.getAttribute("href");
  });
}
