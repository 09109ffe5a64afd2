import { all, on, onUpdate } from "./dom";
import { forgetDrafts } from "./editor/drafts";
import { follow } from "./live";
import { notifying, setNotifying } from "./notify";
import { preference, setPreference } from "./store";

function show(): void {
  document.documentElement.dataset.theme = preference("theme");
  document.documentElement.toggleAttribute("data-notifying", notifying());
  for (const select of all<HTMLSelectElement>("[data-preference=theme]")) select.value = preference("theme");
  for (const box of all<HTMLInputElement>("[data-preference=notify]")) box.checked = notifying();
  for (const box of all<HTMLInputElement>("[data-preference=keys]")) box.checked = preference("keys") !== "off";
}

function changed(): void {
  show();
  follow();
}

export function startPreferences(): void {
  onUpdate(show);
  addEventListener("storage", changed);
  on("change", "[data-preference=theme]", (select: HTMLSelectElement) => {
    setPreference("theme", select.value);
    changed();
  });
  on("change", "[data-preference=keys]", (box: HTMLInputElement) => setPreference("keys", box.checked ? "" : "off"));
  on("change", "[data-preference=notify]", (box: HTMLInputElement) => void setNotifying(box.checked).then(changed));
  on("click", "[data-notify]", () => void setNotifying(true).then(changed));
  on("submit", 'form[action="/signout"]', forgetDrafts);
}
