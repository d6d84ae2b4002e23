// What the server is doing: one word at the top, and a notice for each thing that is amiss.

import { fill, find, list, write } from "./dom.js";
import { counted, duration, fixed } from "./format.js";

const CATCHING_UP = "catching up";
const MOST_GAPS = 3;

let heardAt;

/** `refusal` is why the chosen board cannot be shown, if it cannot. */
export function drawStatus(status, refusal) {
  heardAt = new Date();
  const notices = [refusal && ["bad", "This board cannot be shown.", refusal], ...noticesOf(status)];
  drawState(...stateOf(status), notices.filter(Boolean));
  write(find("#counts"), counts(status));
}

export function drawUnreachable() {
  const since = heardAt ? `What you see is from ${heardAt.toLocaleTimeString()}. ` : "";
  const notice = ["bad", "The server is out of reach.", `${since}This page keeps trying.`];
  drawState("lost", "Out of reach", [notice]);
}

/** With no `notices`, those on show stay. */
export function drawState(tone, word, notices) {
  document.body.dataset.tone = tone;
  write(find("#state"), word);
  document.title = tone === "good" ? "streamrank" : `${word} · streamrank`;
  if (!notices) return;
  list(find("#notices"), "notice", notices, ([, title]) => title, (element, [kind, title, detail]) => {
    element.dataset.tone = kind;
    fill(element, { title, detail });
  });
}

function stateOf({ stale, problem, write_error, checkpoint }) {
  if (stale) return stale === CATCHING_UP ? ["warn", "Catching up"] : ["bad", "Stale"];
  return problem || write_error || checkpoint?.error ? ["warn", "Needs attention"] : ["good", "Live"];
}

function* noticesOf({ stale, lag, problem, write_error, checkpoint, gaps, history_from, rejected }) {
  if (stale === CATCHING_UP) {
    yield ["warn", "The board is catching up.", `It has ${counted(lag, "record")} still to read.`];
  } else if (stale) {
    yield ["bad", "The board is stale.", stale];
  }
  if (problem && problem !== stale) yield ["bad", "The server is not ready.", problem];
  if (write_error) yield ["bad", "The last post could not be stored.", write_error];
  if (checkpoint?.error) yield ["bad", "The last checkpoint failed.", checkpoint.error];
  if (gaps.length) {
    const more = gaps.length > MOST_GAPS ? `; and ${fixed(gaps.length - MOST_GAPS)} more` : "";
    yield ["warn", "Lost records were skipped.", gaps.slice(0, MOST_GAPS).join("; ") + more];
  }
  if (history_from) {
    const since = new Date(history_from).toLocaleString();
    yield ["note", "The history starts late.", `The log had dropped records from before ${since}.`];
  }
  if (rejected) {
    const where = "The reasons are in rejected.jsonl, in the state folder.";
    yield ["note", "Some records were rejected.", `${fixed(rejected)} so far. ${where}`];
  }
}

function counts({ events, rejected, ignored, checkpoint }) {
  const parts = [
    counted(events, "event"),
    `${fixed(rejected)} rejected`,
    ignored && `${fixed(ignored)} ignored`,
    Number.isFinite(checkpoint?.age) && `saved ${duration(checkpoint.age)} ago`,
  ];
  return parts.filter(Boolean).join(" · ");
}
