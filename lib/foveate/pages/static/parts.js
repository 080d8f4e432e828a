// What all the pages are built of. Text only ever enters a page as a text node, so names and notes stay text.

const DATA = JSON.parse(document.getElementById("data").textContent);
// The server has set its cookie by now, and an address is seen over shoulders, copied and kept in the history.
if (new URLSearchParams(location.search).has("token")) history.replaceState(null, "", location.pathname + location.hash);
const STATE_TONES = { up: "good", done: "quiet", connecting: "warn", down: "bad", failed: "bad" };

/** el("a.row.wrap", {href}, "text", child): `style` is an object, and names with a dash are attributes. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const { style = {}, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, ...rest);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const count = (value) => Math.round(value).toLocaleString("en");
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const figure = (value) => (value < 9.95 ? value.toFixed(1) : count(value));
const percent = (share) => (share > 0 && share < 0.01 ? `${+(share * 100).toPrecision(1)}%` : `${Math.round(share * 100)}%`);
const span = (s) => (s < 120 ? `${figure(s)} s` : s < 7200 ? `${count(s / 60)} min` : `${figure(s / 3600)} h`);
const dots = (...parts) => parts.filter(Boolean).join(" · ");
const css = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const fileUrl = (path) => path && `./${path.split("/").map(encodeURIComponent).join("/")}`;
const byClass = (found) =>
  Object.entries(found).sort((a, b) => b[1] - a[1]).map(([kind, number]) => `${count(number)} ${kind}`).join(", ");

/** Stream time, as a video player shows it. */
function clock(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  const minutes = seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${two((seconds / 60) % 60)}`;
  return `${minutes}:${two(seconds % 60)}`;
}

const masthead = (page, ...children) => el("header.masthead.row.wrap", el("h1", "foveate ", el("span", page)), children);
const tile = (label, value, note) => el(".tile.panel.padded", el("span", label), el("b", value), el("span", note));
const pill = (text, tone) => el(`span.pill.${tone}`, text);
const bar = (share) => el("span.bar", el("i", { style: { width: share > 0 ? `max(3px, ${share * 100}%)` : 0 } }));
const banner = (text, tone = "warn") => el(`p.banner.${tone}`, { role: "status" }, text);
const key = (colour, text) => el("span.key", el("i", { style: { background: colour } }), text);
const item = (image, title, detail, mark, tag = "div") => el(`${tag}.item.row`, image, el(".grow", el(".clip", title), el(".clip.quiet", detail)), mark);

function picture(source, alt) {
  const missing = () => el(".picture", "no picture");
  return source ? el("img.picture", { loading: "lazy", src: source, alt, onerror() { this.replaceWith(missing()); } }) : missing();
}

/** The browser's own player, once the server has the clip. It can't play every camera's codec, so the file is offered too. */
function clip(path) {
  const note = banner("Waiting for the clip. That of a new alert is still being recorded.", "quiet");
  const video = el("video", { hidden: true, src: fileUrl(path), controls: true, muted: true, playsInline: true, preload: "metadata",
    onloadedmetadata: () => ([note.hidden, video.hidden] = [true, false]),
    onerror: () => (note.textContent = "The clip can't be played here. It is missing, or this browser lacks its codec.") });
  return el("figure.clip-player", note, video, el("a", { href: fileUrl(path), download: "" }, "Download the clip"));
}

const fact = (label, ...value) => value[0] && el("div", el("dt", label), el("dd", value));

/** Fills a node only if `content` has changed, so that focus, selection and open folds survive a poll. */
function refill(node, content, build) {
  const text = JSON.stringify(content ?? null);
  if (node.content !== text) fill(Object.assign(node, { content: text }), build());
}

/** A field for the server's token. The answer to it sets the cookie that later requests carry. */
function tokenForm(onaccepted) {
  const field = el("input.grow", { type: "password", required: true, autocomplete: "current-password", placeholder: "Token", "aria-label": "Token" });
  const said = el("span.bad", { role: "alert" });
  return el("form.row.wrap", { async onsubmit(event) {
    event.preventDefault();
    const response = await fetch(`?${new URLSearchParams({ token: field.value.trim() })}`, { method: "HEAD" }).catch(() => null);
    if (response?.ok) onaccepted();
    else said.textContent = response ? "That is not the token." : "The server can't be reached.";
  } }, field, el("button", "Open"), said);
}

/** Buttons of which one is pressed. */
function choice(labels, chosen, onchoose) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    el("button", { value, "aria-pressed": value === chosen, onclick() {
      for (const button of buttons) button.setAttribute("aria-pressed", button === this);
      onchoose(value);
    } }, label));
  return el(".choice", buttons);
}

/** Whether it worked. navigator.clipboard does not exist on a plain http:// address of the local network. */
function copy(text) {
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  return document.execCommand("copy");
}

function copyButton(text) {
  return el("button.copy", { onclick() {
    this.textContent = copy(text()) ? "Copied" : "Can't copy";
    setTimeout(() => (this.textContent = "Copy"), 1200);
  } }, "Copy");
}

/** A picture with the corners of its subject's `box` drawn over it. The box is in fractions of the picture. */
function marked(path, caption, box) {
  const image = picture(fileUrl(path), caption);
  if (!path || !box) return image;
  const [svg, corners] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  image.onload = () => {
    const size = [image.naturalWidth, image.naturalHeight];
    const [x0, y0, x1, y1] = box.map((share, n) => share * size[n % 2]);
    const arm = Math.min(x1 - x0, y1 - y0) / 4;
    svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    corners.setAttribute("d", [[x0, arm], [x1, -arm]].flatMap(([x, dx]) => [[y0, arm], [y1, -arm]].map(([y, dy]) => `M${x + dx} ${y}H${x}v${dy}`)).join(""));
  };
  return el(".marked", image, fill(svg, corners));
}

/** A picture that opens at the size of the screen when it is tapped. */
function shot(path, caption, box) {
  const enlarged = () => openDialog(caption, el(".enlarged", marked(path, caption, box)));
  return el("figure", el("button.bare", { disabled: !path, "aria-label": `Enlarge: ${caption}`, onclick: enlarged }, marked(path, caption, box)),
    el("figcaption", caption));
}

/** While any dialog is open, the page has one more entry in the browser's history, so that Back closes the dialog. */
const backButton = {
  leaving: false,
  update() {
    const [wanted, held] = [document.querySelector("dialog[open]"), history.state?.dialog];
    if (this.leaving) return;
    if (wanted && !held) history.pushState({ dialog: true }, "");
    else if (held && !wanted) (this.leaving = true), history.back();
  },
};
addEventListener("popstate", () => {
  const top = [...document.querySelectorAll("dialog[open]")].at(-1);
  if (!backButton.leaving && top?.mayClose()) top.close();
  backButton.leaving = false;
  backButton.update();
});

/** Escape, Back and the button close it only if its `mayClose()` agrees. */
function openDialog(title, ...children) {
  const close = () => dialog.mayClose() && dialog.close();
  const dialog = el("dialog", { mayClose: () => true },
    el(".stack", el(".row", el("h2.grow", title), el("button", { onclick: close }, "Close")), children));
  // A browser lets a page refuse only the first of two cancel events, but any key.
  const onkey = (event) => event.key === "Escape" && dialog === [...document.querySelectorAll("dialog")].at(-1) && (event.preventDefault(), close());
  addEventListener("keydown", onkey);
  dialog.addEventListener("cancel", (event) => (event.preventDefault(), close()));
  dialog.addEventListener("close", () => (removeEventListener("keydown", onkey), dialog.remove(), backButton.update()));
  document.body.append(dialog);
  dialog.showModal();
  backButton.update();
  return dialog;
}

/** The server's answer. If it refuses, the error has its words and its `status`. */
async function ask(url, body, timeoutMs = 30000) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs), ...post });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

/** Repeats a step while the page can be seen. The next begins only when the last is done, so none pile up. */
async function poll(step, everyMs, onfailure) {
  for (;;) {
    const pause = sleep(everyMs);
    try {
      if (!document.hidden) await step();
    } catch (error) {
      onfailure(error);
      await sleep(2000);
    }
    await pause;
  }
}
