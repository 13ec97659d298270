// The card of one target language. Text reaches the page only through textContent, so it stays text.

import { nameOf, writing } from "./languages.js";

const ROUTES = {
  direct: "The model was trained on this direction",
  "zero-shot": "The model was not trained on this direction",
  pivot: "Translated twice, through another language",
  kept: "Nothing needed translating",
};
const COPIED_MS = 1200;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Target {
  constructor() {
    this.card = document.querySelector("#target").content.firstElementChild.cloneNode(true);
    this.select = this.part("select");
    this.part(".copy").onclick = () => this.copy();
    this.clear();
  }

  part(selector) {
    return this.card.querySelector(selector);
  }

  get language() {
    return this.select.value;
  }

  get text() {
    return this.part(".translation").textContent;
  }

  set busy(isBusy) {
    this.card.ariaBusy = String(isBusy);
  }

  clear() {
    URL.revokeObjectURL(this.part(".download").href);
    for (const part of this.card.querySelectorAll(".route, progress, .download, .problem, .alternatives")) {
      part.hidden = true;
    }
    this.part(".translation").textContent = "";
    this.part(".warnings").replaceChildren();
    this.part(".copy").disabled = true;
    this.busy = false;
  }

  showText(result) {
    this.showNotes(result);
    Object.assign(this.part(".translation"), { textContent: result.text, ...writing(result.target) });
    this.part(".copy").disabled = false;
    const others = new Set(result.alternatives.map((other) => other.text));
    others.delete(result.text);
    const items = [...others].map((text) => {
      const button = element("button", { textContent: text, ...writing(result.target) });
      button.onclick = () => {
        [button.textContent, this.part(".translation").textContent] = [this.text, button.textContent];
      };
      return element("li", {}, button);
    });
    this.part(".alternatives ul").replaceChildren(...items);
    this.part(".alternatives").hidden = !items.length;
  }

  showProgress(share) {
    const bar = this.part("progress");
    bar.hidden = false;
    if (share) bar.value = share;
    else bar.removeAttribute("value");
  }

  showFile(name, blob, status) {
    this.showNotes(status);
    const download = name.replace(/(\.[^.]*)?$/, `.${this.language}$1`);
    const link = Object.assign(this.part(".download"), { href: URL.createObjectURL(blob), download, hidden: false });
    link.replaceChildren("Download ", element("bdi", { textContent: download }));
  }

  showProblem(message) {
    this.clear();
    Object.assign(this.part(".problem"), { textContent: message, hidden: false });
  }

  showNotes({ route, via, warnings }) {
    this.clear();
    const textContent = route === "pivot" ? `via ${nameOf(via)}` : route;
    Object.assign(this.part(".route"), { textContent, title: ROUTES[route], hidden: false }).dataset.route = route;
    this.part(".warnings").append(...warnings.map((warning) => element("li", { textContent: warning })));
  }

  async copy() {
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(this.text);
    } else {
      // Plain HTTP beyond localhost has no clipboard API.
      getSelection().selectAllChildren(this.part(".translation"));
      document.execCommand("copy");
    }
    const marks = this.part(".copy").classList;
    marks.add("copied");
    setTimeout(() => marks.remove("copied"), COPIED_MS);
  }
}
