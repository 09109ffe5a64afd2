// Follows the server's long operations for as long as it shows any.
import { Idiomorph } from "idiomorph";
import { all, byId } from "../dom";
import { refresh } from "./folder";

let timer = 0;

function running(): string[] {
  return all("#operations [data-state=running]").map((task) => task.id);
}

export async function watchOperations(): Promise<void> {
  const before = running();
  try {
    const response = await fetch("/files/operations");
    if (response.ok) {
      Idiomorph.morph(byId("operations"), await response.text(), {
        morphStyle: "innerHTML",
        callbacks: { beforeAttributeUpdated: (name) => name !== "open" },
      });
    }
  } catch {
    // The next round tries again.
  }
  if (before.some((id) => !running().includes(id))) void refresh();
  clearTimeout(timer);
  if (document.querySelector("#operations .task")) timer = window.setTimeout(watchOperations, running().length ? 400 : 2000);
}

export function startActivity(): void {
  if (document.querySelector("#operations .task")) void watchOperations();
}
