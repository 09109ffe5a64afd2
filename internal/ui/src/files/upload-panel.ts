import { byId } from "../dom";

export interface Button {
  label: string;
  press: () => void;
}

export interface Task {
  id: string;
  title: string;
  share?: number;
  lines: string[];
  buttons: Button[];
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

function create(task: Task): HTMLElement {
  const card = document.createElement("div");
  card.id = task.id;
  card.className = "task";
  card.innerHTML = '<p role="status"><strong></strong></p><p class="muted wrap"></p><div class="actions"></div>';
  if (task.share !== undefined) {
    card.firstElementChild?.after(Object.assign(document.createElement("progress"), { ariaLabel: "Uploaded so far" }));
  }
  for (const { label, press } of task.buttons) {
    card.lastElementChild?.append(
      Object.assign(document.createElement("button"), { className: "button", textContent: label, onclick: press }),
    );
  }
  return card;
}

function write(element: Element | null, words: string): void {
  if (element && element.textContent !== words) element.textContent = words;
}

/** Shows these tasks and no others. One that stays keeps its buttons, so that a click is not lost. */
export function showUploads(candidates: (Task | false)[]): void {
  const panel = byId("uploads");
  const tasks = candidates.filter((task) => task !== false);
  for (const card of [...panel.children]) {
    if (!tasks.some((task) => task.id === card.id)) card.remove();
  }
  for (const task of tasks) {
    const card = document.getElementById(task.id) ?? panel.appendChild(create(task));
    write(card.querySelector("strong"), task.title);
    write(card.querySelector(".muted"), task.lines.join("\n"));
    card.querySelector("progress")?.setAttribute("value", String(task.share));
  }
}
