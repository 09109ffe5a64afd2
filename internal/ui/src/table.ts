// Filters that apply as they are typed, and rows that are ticked for an action.
import { all, debounce, fields, on, onUpdate } from "./dom";
import { connected, follow } from "./live";

function filter(form: HTMLFormElement): void {
  const query = new URLSearchParams([...fields(form)].filter(([, value]) => value !== "")).toString();
  const url = location.pathname + (query && `?${query}`);
  if (connected()) {
    history.replaceState(null, "", url);
    follow();
  } else {
    location.assign(url);
  }
}

function showSelection(): void {
  const boxes = all<HTMLInputElement>("[data-select]");
  const names = boxes.filter((box) => box.checked).map((box) => box.dataset.select);
  for (const head of all<HTMLInputElement>("[data-select-all]")) {
    head.checked = names.length > 0 && names.length === boxes.length;
    head.indeterminate = names.length > 0 && !head.checked;
  }
  for (const button of all("[data-selected]")) {
    const [verb, noun] = (button.dataset.selected ?? "").split(" ");
    button.textContent = `${verb} ${names.length} ${noun}${names.length === 1 ? "" : "s"}`;
    button.dataset.confirm = `${button.textContent}?`;
    button.dataset.detail = names.slice(0, 8).join(", ") + (names.length > 8 ? ` and ${names.length - 8} more` : "");
  }
}

export function startTables(): void {
  const filterSoon = debounce(150, () => all<HTMLFormElement>("form[data-filter]").forEach(filter));
  on("input", "form[data-filter] input", filterSoon);
  on("change", "form[data-filter] select", () => all<HTMLFormElement>("form[data-filter]").forEach(filter));
  on("change", "[data-select]", showSelection);
  on("change", "[data-select-all]", (head: HTMLInputElement) => {
    for (const box of all<HTMLInputElement>("[data-select]")) box.checked = head.checked;
    showSelection();
  });
  onUpdate(showSelection);
}
