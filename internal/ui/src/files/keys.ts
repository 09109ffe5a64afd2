import { all, toast } from "../dom";
import { preference } from "../store";
import { askAbout, transfer } from "./actions";
import { currentDir, currentRows } from "./folder";
import { indexOf } from "./rows";
import { nameOf, select, selectAll, selection, selectRange, toggle } from "./selection";

let clipboard: { action: string; dir: string; names: string[] } | undefined;

/** Selects the row that has the focus, if nothing is selected. */
function haveSelection(row: Element | null): boolean {
  if (selection().length === 0 && row) select([nameOf(row)]);
  return selection().length > 0;
}

function withCtrl(key: string, row: Element | null): boolean {
  if (key === "a") {
    void selectAll();
  } else if ((key === "c" || key === "x") && !getSelection()?.toString() && haveSelection(row)) {
    clipboard = { action: key === "c" ? "copy" : "move", dir: currentDir(), names: selection() };
    toast(`Open another folder, and press Ctrl+V to ${clipboard.action} the selection there.`);
  } else if (key === "v" && clipboard) {
    transfer(clipboard.action, clipboard.dir, clipboard.names, currentDir());
    if (clipboard.action === "move") clipboard = undefined;
  } else {
    return false;
  }
  return true;
}

function alone(event: KeyboardEvent, row: Element | null): boolean {
  const at = row ? indexOf(row) : -1;
  const moves: Record<string, number> = {
    ArrowDown: at + 1,
    ArrowUp: at - 1,
    PageDown: at + 15,
    PageUp: at - 15,
    Home: 0,
    End: Number.POSITIVE_INFINITY,
  };
  const to = moves[event.key];
  if (to !== undefined) {
    if (event.shiftKey && row) void selectRange(at, to);
    void currentRows()?.focus(to);
  } else if (event.key === " " && row && document.activeElement?.matches("a")) {
    toggle(row);
  } else if ((event.key === "Delete" || event.key === "F2") && haveSelection(row)) {
    askAbout(event.key === "F2" ? "rename" : "delete");
  } else if (event.key === "Backspace") {
    all("#crumbs a").at(-2)?.click();
  } else if (event.key === "Escape" && selection().length > 0) {
    select([]);
  } else {
    return false;
  }
  return true;
}

export function startFileKeys(): void {
  document.addEventListener("keydown", (event) => {
    const target = event.target as Element;
    if (target.closest("input:not([type=checkbox]), select, dialog, [popover]") || event.altKey || preference("keys") === "off")
      return;
    const row = target.closest("#rows tbody tr");
    if (event.ctrlKey || event.metaKey ? withCtrl(event.key.toLowerCase(), row) : alone(event, row)) event.preventDefault();
  });
}
