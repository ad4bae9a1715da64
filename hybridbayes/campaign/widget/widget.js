// Draws the screen of session.py, and sends it the person's requests.
// Users' text reaches the page only as textContent.

const MOST_KEYS = 9; // with more classes, typing narrows them
const SHORTEST_LOOK = 250; // ms: an answer that comes sooner after a new row is a double press
const PATIENCE = 4000; // ms without a reply, before the person is told
const SCROLL_STEP = 72; // px for an arrow key

const STAGES = {
  "label more": "Teaching the model",
  audit: "Audit",
  recheck: "Second reading",
  "label the rest": "Labeling the rest",
};

const PAGE = `
  <header><strong data-part="stage"></strong><span data-part="count"></span></header>
  <p data-part="unsaved">This campaign has no file, so its answers are lost when the kernel stops.
    Open it with path=, or call campaign.save(path).</p>
  <div data-part="card"><div data-part="texts"></div><dl data-part="fields"></dl></div>
  <div data-part="pause">
    <p data-part="reason" role="status"></p>
    <button data-part="go"><kbd>Enter</kbd><span data-part="action"></span></button>
  </div>
  <p data-part="message" role="status"></p>
  <div data-part="form">
    <input data-part="search" aria-label="Find a class" autocomplete="off" spellcheck="false"
      placeholder="Type a class or its initials. Enter takes the marked one.">
    <div data-part="classes" role="group" aria-label="Classes"></div>
    <div data-part="extras">
      <button data-part="unsure"><kbd>?</kbd>Cannot say</button>
      <label><kbd>/</kbd><input data-part="note" aria-label="Note" autocomplete="off"
        placeholder="Note, saved with the answer"></label>
      <label data-part="adding"><kbd>+</kbd><input data-part="name" aria-label="New class"
        autocomplete="off" placeholder="New class, then Enter"></label>
    </div>
  </div>
  <footer>
    <button data-part="undo"><kbd>Ctrl Z</kbd>Undo</button>
    <span class="hb-focused"><kbd>Esc</kbd>back to the notebook</span>
    <span class="hb-blurred">Click here to use the keys</span>
  </footer>`;

function wordsOf(text) {
  const spaced = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2");
  const plain = spaced.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

// The fewest words to pass over so that the letters spell the starts of words, in their order.
function wordsSkipped(letters, words) {
  if (!letters) return 0;
  if (!words.length) return Infinity;
  const [word, ...later] = words;
  let fewest = 1 + wordsSkipped(letters, later);
  for (let n = 1; n <= letters.length && word.startsWith(letters.slice(0, n)); n++) {
    fewest = Math.min(fewest, wordsSkipped(letters.slice(n), later));
  }
  return fewest;
}

// Lower is better, and Infinity is no match.
function misfit(typed, name) {
  if (name === typed) return -3;
  if (name.toLowerCase() === typed.toLowerCase()) return -2;
  const letters = wordsOf(typed.toLowerCase()).join("");
  const words = wordsOf(name);
  if (!letters) return name.includes(typed) ? 0 : Infinity;
  if (words.join("").startsWith(letters)) return -1;
  const asPartOfAWord = words.join("").includes(letters) ? words.length : Infinity;
  return Math.min(wordsSkipped(letters, words), asPartOfAWord);
}

// The names that match what was typed, the best first.
export function narrow(typed, names) {
  if (!typed.trim()) return names;
  return names
    .map((name) => ({ name, misfit: misfit(typed.trim(), name), size: wordsOf(name).length }))
    .filter((match) => match.misfit < Infinity)
    .sort((a, b) => a.misfit - b.misfit || a.size - b.size || a.name.length - b.name.length)
    .map((match) => match.name);
}

// The keys of the first of the classes that are shown.
function keysOf(shown, all) {
  const digits = shown.slice(0, MOST_KEYS).map((_, place) => String(place + 1));
  if (all.length > MOST_KEYS) return all.some((name) => /\d/.test(name)) ? [] : digits;
  return all.every((name) => /^\d$/.test(name)) ? shown : digits;
}

// What is said while there is no row, and what the button then does.
function pauseOf(screen) {
  switch (screen.phase) {
    case "learning":
      return ["Learning", "The model is learning from the answers, and choosing the next rows…"];
    case "price":
      return [
        "Ready for the audit",
        `To certify ${screen.goal}, the audit takes ${screen.audit_size} random rows in all. ` +
          "You can also stop here, and take the finds from campaign.labels_ with no guarantee.",
        "Draw the audit",
      ];
    case "waiting": {
      const names = screen.holders.map((name) => name ?? "somebody who gave no name").join(", ");
      const reason = `The job is not done, but the rows that it needs now are with ${names || "others"}.`;
      return ["Waiting for others", reason, "Look again"];
    }
    case "failed":
      return ["Stopped", "No answer is lost.", "Try again"];
    default:
      return ["Done", "No row is left to read. campaign.finish() gives the labeled table."];
  }
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function textsOf(row) {
  return row.texts.flatMap(([column, cell]) => [
    element("div", column, "hb-column"),
    Object.assign(element("div", cell, "hb-text"), { dir: "auto" }),
  ]);
}

function fieldsOf(row) {
  return [["row", row.name], ...row.fields].map(([column, cell]) => {
    const field = element("div");
    field.append(element("dt", column), element("dd", cell));
    return field;
  });
}

function isBeingEdited(target) {
  return Boolean(target?.isContentEditable ? target.textContent.trim() : target?.value);
}

class View {
  constructor(model, root) {
    this.model = model;
    this.root = root;
    this.parts = {};
    for (const part of root.querySelectorAll("[data-part]")) this.parts[part.dataset.part] = part;
    this.notes = new Map(); // by ticket, to come back with their rows after an undo or an error
    this.request = null; // that has no reply yet
    this.marked = 0; // the match that Enter takes

    const { parts } = this;
    parts.unsure.onclick = () => this.answer(null);
    parts.undo.onclick = () => this.send({ do: "undo" });
    parts.go.onclick = () => this.send({ do: "go on" });
    parts.search.oninput = () => this.drawClasses();
    root.onkeydown = (event) => {
      event.stopPropagation();
      if (!event.isComposing && this.press(event)) event.preventDefault();
    };
  }

  get hasMany() {
    return this.screen.classes.length > MOST_KEYS;
  }

  // Where the keys work.
  goHome() {
    const { search, name } = this.parts;
    let home = this.root;
    if (this.screen.phase === "row" && this.hasMany) home = search;
    if (this.screen.phase === "row" && !this.screen.classes.length) home = name;
    home.focus({ preventScroll: true });
  }

  leave() {
    document.activeElement.blur();
    this.root.closest(".jp-Cell")?.focus();
  }

  say(text, tone = "") {
    Object.assign(this.parts.message, { textContent: text, className: tone });
  }

  setBusy(busy) {
    this.busy = busy;
    this.root.setAttribute("aria-busy", busy);
  }

  send(request) {
    if (this.request || this.screen.phase === "learning") {
      const why = this.delay || "The last step is not through yet.";
      return this.say(`That was not taken. ${why}`, "hb-warning");
    }
    if (request.do === "add") this.parts.name.value = "";
    else this.putNoteAway();
    this.request = request;
    this.setBusy(true);
    this.say("");
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.delay = "The kernel has not replied, so your last step is not saved yet. " +
        "It may be busy. If it was restarted, run the cell again.";
      this.say(this.delay, "hb-error");
    }, PATIENCE);
    this.model.send(request);
  }

  // Whatever is typed from now on is for the next row.
  putNoteAway() {
    if (!this.screen?.ticket) return;
    this.notes.set(this.screen.ticket, this.parts.note.value);
    this.parts.note.value = "";
  }

  answer(label) {
    const { search, note } = this.parts;
    search.value = "";
    this.drawClasses();
    this.goHome();
    if (this.busy) {
      const hint = this.delay || "It came too soon after the last one, so give it again.";
      return this.say(`That answer was not taken. ${hint}`, "hb-warning");
    }
    this.send({ do: "answer", ticket: this.screen.ticket, label, note: note.value });
  }

  // Each of these says whether the key was used.
  press(event) {
    const { key, target } = event;
    const { note, name, search } = this.parts;
    if (target === note || target === name) return this.pressInField(event);
    if (key === "Escape" && search.value) {
      search.value = "";
      this.drawClasses();
    } else if (key === "Escape") {
      this.leave();
    } else if ((event.ctrlKey || event.metaKey) && key === "z") {
      if (!event.repeat) this.send({ do: "undo" });
    } else if (event.metaKey || event.ctrlKey !== event.altKey) {
      return false; // the browser's, unlike both at once, which type signs on some keyboards
    } else if (target.tagName === "BUTTON" && (key === "Enter" || key === " ")) {
      return event.repeat;
    } else {
      return this.screen.phase === "row" ? this.pressOnRow(event) : this.pressInPause(event);
    }
    return true;
  }

  pressInField({ key, target }) {
    if (key !== "Enter" && key !== "Escape") return false;
    if (key === "Enter" && target === this.parts.name && target.value.trim()) {
      this.send({ do: "add", name: target.value });
    } else if (key === "Escape" && !this.screen.classes.length) {
      this.root.focus();
    } else {
      this.goHome();
    }
    return true;
  }

  pressInPause({ key, repeat }) {
    if (key !== "Enter" && key.length > 1) return false;
    if (key === "Enter" && !this.parts.go.hidden && !repeat && !this.busy) this.parts.go.click();
    else this.say("That key was not taken, since no row is shown.", "hb-warning");
    return true;
  }

  pressOnRow({ key, repeat, target }) {
    const { search, note, name, texts, fields } = this.parts;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (this.keys.includes(key)) {
      if (!repeat) this.answer(this.shown[this.keys.indexOf(key)]);
    } else if (key === "?" && !search.value) {
      if (!repeat) this.answer(null);
    } else if (key === "/" && !search.value) {
      note.focus();
    } else if (key === "+" && !search.value && this.screen.may_add) {
      name.focus();
    } else if (key === "Enter" && search.value.trim()) {
      if (this.shown.length) this.answer(this.shown[this.marked]);
      else this.say("No class matches that.", "hb-warning");
    } else if (step && search.value.trim()) {
      this.drawClasses(Math.max(0, Math.min(this.marked + step, this.shown.length - 1)));
    } else if (step) {
      for (const part of [texts, fields]) part.scrollTop += step * SCROLL_STEP;
    } else if (key.length === 1 && !this.hasMany) {
      this.say(`No class has the key “${key}”.`, "hb-warning");
    } else {
      if (key.length === 1 && target !== search) search.focus();
      return false;
    }
    return true;
  }

  draw() {
    const { parts, request } = this;
    const before = this.screen;
    const screen = this.model.get("screen");
    const focused = document.activeElement;
    const isNew = screen.ticket !== before?.ticket || screen.phase !== before?.phase;
    if (isNew && !request) this.putNoteAway();
    this.screen = screen;
    this.request = this.delay = null;
    this.root.dataset.phase = screen.phase;
    parts.unsaved.hidden = screen.has_file;
    parts.card.hidden = parts.form.hidden = screen.phase !== "row";
    parts.pause.hidden = screen.phase === "row";
    parts.search.hidden = !this.hasMany;
    parts.adding.hidden = !screen.may_add;
    parts.undo.disabled = !screen.may_undo;
    if (screen.phase === "row") this.drawRow(isNew);
    else this.drawPause();
    this.drawMessage(request);

    if (request?.do === "add" && screen.error) parts.name.value ||= request.name;
    const isWriting = screen.phase === "row" && focused === parts.note;
    if (this.root.contains(focused) && isNew && !isWriting) this.goHome();
    clearTimeout(this.timer);
    this.setBusy(isNew);
    if (isNew) this.timer = setTimeout(() => this.setBusy(false), SHORTEST_LOOK);
  }

  drawRow(isNew) {
    const { parts, screen } = this;
    parts.stage.textContent = STAGES[screen.stage];
    const counts = [screen.by, `${screen.in_batch} left in this batch`];
    if (screen.left > screen.in_batch) counts.push(`about ${screen.left} readings to go`);
    parts.count.textContent = counts.filter(Boolean).join(" · ");
    if (isNew) {
      parts.texts.replaceChildren(...textsOf(screen.row));
      parts.fields.replaceChildren(...fieldsOf(screen.row));
      parts.texts.scrollTop = parts.fields.scrollTop = 0;
    }
    parts.note.value ||= this.notes.get(screen.ticket) ?? "";
    this.notes.delete(screen.ticket);
    this.drawClasses();
  }

  drawPause() {
    const { parts } = this;
    const [title, reason, action = ""] = pauseOf(this.screen);
    parts.stage.textContent = title;
    parts.count.textContent = this.screen.by ?? "";
    parts.reason.textContent = reason;
    parts.action.textContent = action;
    parts.go.hidden = !action;
  }

  // A warning of a key that was not taken stays until the next request.
  drawMessage(request) {
    const { error, notice, stage } = this.screen;
    if (error) return this.say(error, "hb-error");
    if (notice) return this.say(notice);
    if (this.parts.message.className === "hb-warning") return;
    if (request?.do === "add") return this.say("Added. Type another, or press Esc to use the keys.");
    if (request?.do !== "answer") return this.say("");
    const mayBeNamed = stage && stage !== "recheck"; // the same row could come again
    this.say(mayBeNamed ? `Saved: ${request.label ?? "cannot say"}` : "Saved.");
  }

  drawClasses(marked = 0) {
    const { classes, search } = this.parts;
    const all = this.screen.classes;
    const sorted = [...all].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
    this.shown = this.hasMany ? narrow(search.value, sorted) : all;
    this.keys = keysOf(this.shown, all);
    this.marked = marked;
    const buttons = this.shown.map((name, place) => {
      const button = element("button", "", search.value && place === marked ? "hb-marked" : "");
      if (place < this.keys.length) button.append(element("kbd", this.keys[place]));
      button.append(element("span", name));
      button.tabIndex = -1; // its key or its name is the quicker way
      button.onclick = () => this.answer(name);
      return button;
    });
    const none = all.length ? "No class matches that." : "There are no classes yet. Add them below.";
    classes.classList.toggle("hb-many", this.hasMany);
    classes.replaceChildren(...(buttons.length ? buttons : [element("p", none)]));
    classes.scrollTop = 0;
    if (marked) buttons[marked].scrollIntoView({ block: "nearest" });
  }
}

function render({ model, el }) {
  const root = element("div", "", "hb-label mathjax_ignore tex2jax_ignore");
  root.innerHTML = PAGE;
  root.tabIndex = 0;
  root.dataset.lmSuppressShortcuts = "true";
  el.append(root);

  const view = new View(model, root);
  const draw = () => view.draw();
  draw();
  model.on("change:screen", draw);
  // It takes the keys once it is on the page, unless the person is writing elsewhere.
  const onPage = new IntersectionObserver(([{ isIntersecting }]) => {
    if (!isIntersecting) return;
    onPage.disconnect();
    if (!isBeingEdited(document.activeElement)) view.goHome();
  });
  onPage.observe(root);
  return () => {
    onPage.disconnect();
    clearTimeout(view.timer);
    model.off("change:screen", draw);
  };
}

export default { render };
