// The selection is a set of names, since most rows of a long folder are not in the page.
import { all, on, toast } from "../dom";
import { currentRows, onRows, refresh } from "./folder";
import { indexOf } from "./rows";

const chosen = new Set<string>();
let anchor = 0;

/** The selected names, each percent-encoded. */
export function selection(): string[] {
  return [...chosen];
}

export function nameOf(row: Element): string {
  return row.querySelector("input")?.value ?? "";
}

function show(): void {
  for (const box of all<HTMLInputElement>("#rows tbody input")) box.checked = chosen.has(box.value);
  const count = document.getElementById("chosen-count");
  const head = document.getElementById("choose-all");
  if (!count || !(head instanceof HTMLInputElement)) return;
  for (const button of all<HTMLButtonElement>(".chosen button")) {
    button.disabled = chosen.size === 0 || (chosen.size > 1 && button.value === "rename");
  }
  const words = chosen.size ? `${chosen.size.toLocaleString("en")} selected` : "";
  if (count.textContent !== words) count.textContent = words;
  head.checked = chosen.size > 0 && chosen.size >= (currentRows()?.total ?? 0);
  head.indeterminate = chosen.size > 0 && !head.checked;
}

/** Replaces the selection. */
export function select(names: string[]): void {
  chosen.clear();
  for (const name of names) chosen.add(name);
  show();
}

export async function selectRange(from: number, to: number): Promise<void> {
  const rows = currentRows();
  const names = await rows?.names(Math.max(Math.min(from, to), 0), Math.min(Math.max(from, to), rows.total - 1));
  if (!rows || rows !== currentRows()) return;
  select([...chosen, ...(names ?? [])]);
  if (!names) {
    toast("The folder has changed meanwhile. Look at it, and select again.");
    await refresh();
  }
}

/** Drops the names that have gone, where the page can tell. */
function rowsDrawn(moved: boolean): void {
  if (moved) {
    anchor = 0;
    select([]);
  } else if (chosen.size > 0 && currentRows()?.whole) {
    const present = new Set(all("#rows tbody tr").map(nameOf));
    select([...chosen].filter((name) => present.has(name)));
  } else {
    show();
  }
}

export function selectAll(): Promise<void> {
  return selectRange(0, Number.POSITIVE_INFINITY);
}

export function toggle(row: Element): void {
  if (!chosen.delete(nameOf(row))) chosen.add(nameOf(row));
  anchor = indexOf(row);
  show();
}

export function startSelection(): void {
  onRows(rowsDrawn);
  show();
  on("change", "#choose-all", (head: HTMLInputElement) => (head.checked ? void selectAll() : select([])));
  on("click", "#rows tbody tr[aria-rowindex]", (row, event) => {
    const target = event.target as Element;
    // A click on the label comes again as one on its box.
    if (target.closest("a, button") || target.matches("label")) return;
    if (event.shiftKey) {
      getSelection()?.removeAllRanges();
      void selectRange(anchor, indexOf(row));
      return;
    }
    if (!target.closest(".tick") && !event.ctrlKey && !event.metaKey) {
      if (!(chosen.size === 1 && chosen.has(nameOf(row)))) chosen.clear();
      row.querySelector<HTMLElement>("[data-row]")?.focus({ preventScroll: true });
    }
    toggle(row);
  });
}
