import { all, byId } from "./dom";
import { preference } from "./store";

function moveRow(step: number): void {
  const links = all("[data-row]");
  const at = links.findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  links[at < 0 ? 0 : at + step]?.focus();
}

const actions: Record<string, () => void> = {
  "/": () => document.querySelector<HTMLElement>("[type=search]")?.focus(),
  "?": () => byId<HTMLDialogElement>("keys").showModal(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  x: () => document.activeElement?.closest("tr")?.querySelector<HTMLElement>("[type=checkbox]")?.click(),
};

export function startKeys(): void {
  let going = 0; // when "g" was pressed
  document.addEventListener("keydown", (event) => {
    const typing =
      event.target instanceof Element &&
      event.target.closest("input:not([type=checkbox]), textarea, select, dialog, [contenteditable]");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || preference("keys") === "off") return;
    const link = Date.now() - going < 1500 ? all("[data-key]").find((a) => a.dataset.key === event.key) : undefined;
    going = event.key === "g" ? Date.now() : 0;
    const action = link ? () => link.click() : actions[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
