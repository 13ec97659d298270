// What the controls do.

import * as api from "./api.js";
import { nameOf, offer, writing } from "./languages.js";
import { Target } from "./target.js";

const CHOICES = "manyway.languages";
const TYPING_PAUSE_MS = 300;
const ALTERNATIVES = 3;
const ALTERNATIVES_UP_TO_CHARACTERS = 250;

const $ = (selector) => document.querySelector(selector);
const [source, text, file] = ["#source", "#text", "#file"].map($);
const filePrompt = $("#file-name").textContent;
const targets = [];
let directions = {};
let detected = null;
let running = new AbortController();
let typing;

const isFileMode = () => $("[name=mode]:checked").value === "file";
const reachable = () => directions[source.value] ?? [...new Set(Object.values(directions).flat())];

/** The reader's own language if it is free, or else any that is. */
function unusedLanguage() {
  const taken = [detected, ...targets.map((target) => target.language)];
  const free = reachable().filter((tag) => !taken.includes(tag));
  const own = navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]]);
  return own.find((tag) => free.includes(tag)) ?? free[0];
}

function addTarget(language) {
  const target = new Target();
  offer(target.select, reachable());
  target.select.value = language;
  target.select.onchange = languagesChanged;
  target.part(".remove").onclick = () => {
    targets.splice(targets.indexOf(target), 1);
    target.clear();
    target.card.remove();
    remember();
    updateControls();
    $("#add").focus();
  };
  targets.push(target);
  $("#targets").append(target.card);
  return target;
}

function remember() {
  const choices = { source: source.value, targets: targets.map((target) => target.language) };
  localStorage.setItem(CHOICES, JSON.stringify(choices));
}

function languagesChanged() {
  for (const target of targets) offer(target.select, reachable());
  remember();
  inputChanged();
}

function updateControls() {
  const from = source.value || detected;
  const characters = [...text.value].length;
  Object.assign(text, { hidden: isFileMode(), ...writing(from) });
  $("#drop").hidden = !isFileMode();
  $("#file-name").textContent = file.files[0]?.name ?? filePrompt;
  $("#count").textContent = isFileMode() || !characters ? "" : `Characters: ${characters.toLocaleString("en")}`;
  $("#translate").disabled = isFileMode() && !file.files.length;
  $("#swap").disabled = !directions[targets[0].language]?.includes(from);
  $("#add").disabled = !unusedLanguage();
}

function showDetected(result) {
  detected = source.value ? null : (result?.source ?? null);
  const sureness = result?.confidence == null ? "" : ` ${Math.round(100 * result.confidence)}%`;
  Object.assign($("#detected"), { hidden: !detected, textContent: detected ? nameOf(detected) + sureness : "" });
  updateControls();
}

function showProblem(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
}

/** Drop the work under way, so that an old answer never replaces a newer one. */
function stop() {
  clearTimeout(typing);
  running.abort();
  running = new AbortController();
  showProblem("");
}

function clear() {
  for (const target of targets) target.clear();
  showDetected(null);
}

/** Text is translated as it changes. A file waits for the button. */
function inputChanged(pause = 0) {
  stop();
  if (isFileMode() || !text.value.trim()) return clear();
  for (const target of targets) target.busy = true;
  typing = setTimeout(translate, pause);
  updateControls();
}

async function translate() {
  stop();
  const { signal } = running;
  try {
    if (isFileMode()) await Promise.all(targets.map((target) => translateFile(target, signal)));
    else if (text.value.trim()) await translateText(signal);
  } catch (error) {
    if (signal.aborted) return;
    clear();
    refused(error);
  }
}

async function translateText(signal) {
  const asked = [...targets];
  const alternatives = text.value.length <= ALTERNATIVES_UP_TO_CHARACTERS ? ALTERNATIVES : 0;
  const languages = asked.map((target) => target.language);
  const results = await api.translateText(text.value, source.value, languages, alternatives, signal);
  asked.forEach((target, index) => target.showText(results[index]));
  showDetected(results.find((result) => result.route !== "kept") ?? results[0]);
}

async function translateFile(target, signal) {
  const [chosen] = file.files;
  if (!chosen) return;
  target.clear();
  target.showProgress(0);
  try {
    const onProgress = (share) => target.showProgress(share);
    const { blob, status } = await api.translateFile(chosen, source.value, target.language, onProgress, signal);
    target.showFile(chosen.name, blob, status);
    if (status.route !== "kept") showDetected(status);
  } catch (error) {
    if (!signal.aborted) target.showProblem(error.message);
  }
}

function refused(error) {
  if (error.status !== 401) return showProblem(error.message);
  showProblem(api.key.get() ? "The server does not know that key." : "");
  api.key.forget();
  showPanes(false);
}

function showPanes(areShown) {
  $("#panes").hidden = $("#modes").hidden = !areShown;
  $("#key-form").hidden = areShown;
  $("#forget-key").hidden = !api.key.get();
  (areShown ? text : $("#key")).focus();
}

async function start() {
  try {
    directions = await api.directions();
  } catch (error) {
    return refused(error);
  }
  const saved = JSON.parse(localStorage.getItem(CHOICES)) ?? { targets: [] };
  offer(source, Object.keys(directions), [new Option("Detect language", "")]);
  if (saved.source in directions) source.value = saved.source;
  if (!targets.length) saved.targets.filter((tag) => reachable().includes(tag)).forEach(addTarget);
  if (!targets.length) addTarget(unusedLanguage());
  showPanes(true);
  inputChanged();
}

text.oninput = () => inputChanged(TYPING_PAUSE_MS);
source.onchange = languagesChanged;
file.onchange = () => inputChanged();
$("#translate").onclick = translate;
$("#modes").onchange = () => {
  clear();
  inputChanged();
};
$("#add").onclick = () => {
  addTarget(unusedLanguage()).select.focus();
  languagesChanged();
};
$("#swap").onclick = () => {
  const [first] = targets;
  const from = source.value || detected;
  source.value = first.language;
  offer(first.select, reachable());
  first.select.value = from;
  text.value = first.text || text.value;
  languagesChanged();
};
$("#panes").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) translate();
};
$("#key-form").onsubmit = (event) => {
  event.preventDefault();
  api.key.set($("#key").value.trim());
  event.target.reset();
  start();
};
$("#forget-key").onclick = () => {
  api.key.forget();
  text.value = "";
  location.reload();
};

start();
