// Reads the server about once a second while the page is in view, and draws what it says.

import { get, getEvery, ifRefused, keepToken, onBoard, Refusal, token, Unreachable } from "./api.js";
import { drawBoard, readBoard } from "./board.js";
import { drawCharts } from "./charts.js";
import { chosen } from "./choice.js";
import { drawControls } from "./controls.js";
import { fill, find, write } from "./dom.js";
import { drawItem, readItem } from "./explanation.js";
import "./search.js";
import { drawState, drawStatus, drawUnreachable } from "./status.js";

const POLL_MS = 1000;

const main = find("main");
const login = find("#login");
let timer;
let turns = 0;
let isPaused = false;

async function refresh() {
  clearTimeout(timer);
  const turn = ++turns;
  if (document.hidden) return;
  const choice = chosen();
  const seen = await read(choice).catch((error) => ({ error }));
  if (turn !== turns) return; // A later choice has overtaken this one.
  if (seen.error?.status === 401) return askForToken();
  if (!isPaused || seen.error) timer = setTimeout(refresh, POLL_MS);

  if (!seen.error) draw(choice, seen);
  else if (seen.error instanceof Unreachable) drawUnreachable();
  else if (seen.error instanceof Refusal) {
    drawState("lost", "Refused", [["bad", "The server refuses to answer.", seen.error.message]]);
  } else throw seen.error;
}

async function read(choice) {
  const status = await get("status");
  const { boards } = await getEvery(10, "boards");
  const about = boards.find((board) => board.name === choice.board);
  if (!about) return { status, boards, refusal: "This server has no board of that name." };
  const refused = (error) => ({ refusal: error.message });
  return { status, boards, about, ...(await readView(choice, about).catch(ifRefused(400, refused))) };
}

async function readView(choice, about) {
  const [page, item, { categories }, { samples }] = await Promise.all([
    readBoard(choice, about),
    readItem(choice),
    getEvery(5, onBoard(choice.board, "categories")),
    getEvery(1.5, onBoard(choice.board, "trend")),
  ]);
  return { page, item, categories, samples };
}

function draw(choice, { status, boards, refusal, about, page, item, categories = [], samples }) {
  login.hidden = true;
  main.hidden = false;
  main.classList.toggle("refused", Boolean(refusal));
  drawStatus(status, refusal);
  if (isPaused) drawState("idle", "Paused");
  drawControls(choice, boards, categories);
  if (refusal) return;
  drawCharts(samples);
  drawBoard(choice, about, page);
  drawItem(choice, item);
}

function askForToken() {
  drawState("idle", "Locked", []);
  main.hidden = true;
  login.hidden = false;
  fill(login, { refusal: token() && "The server does not accept that token." });
  find("#token").focus();
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(find("#token").value.trim());
  login.reset();
  refresh();
});

find("#pause").addEventListener("click", ({ target }) => {
  isPaused = !isPaused;
  write(target, isPaused ? "Resume" : "Pause");
  refresh();
});

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => isPaused || refresh());
refresh();
