// Sends the page's forms in the background, and shows the server's questions in a dialog.
import { byId, fields, on, toast } from "../dom";
import { watchOperations } from "./activity";
import { currentDir, go, refresh } from "./folder";
import { fragment } from "./rows";
import { select, selection } from "./selection";

let sending = false;

function ask(html: string): void {
  const dialog = byId<HTMLDialogElement>("ask");
  dialog.innerHTML = html;
  if (!dialog.open) dialog.showModal();
  const field = dialog.querySelector<HTMLInputElement>("input[type=text]:not([name=mode])");
  (field ?? dialog.querySelector<HTMLElement>("select, [data-close]"))?.focus();
  // A new name most often keeps its ending.
  const dot = field?.name === "name" ? field.value.lastIndexOf(".") : -1;
  field?.setSelectionRange(field.name === "name" ? 0 : field.value.length, dot > 0 ? dot : field.value.length);
}

/** Posts a form's values. The answer is either a question or the news that it is done. */
export async function send(url: string, body: URLSearchParams): Promise<void> {
  if (sending) return;
  sending = true;
  try {
    const response = await fetch(url, { method: "POST", body, headers: fragment });
    if (response.status === 401) return location.reload();
    if (response.status !== 204) {
      const html = await response.text();
      return html.startsWith("<form") ? ask(html) : toast("That is too much to send at once. Select fewer files.");
    }
    byId<HTMLDialogElement>("ask").close();
    const next = response.headers.get("Portico-Next");
    if (next && !next.startsWith("/files?")) return location.assign(next);
    select([]);
    void (next ? go(next) : refresh());
    void watchOperations();
  } catch {
    toast("Portico cannot be reached.");
  } finally {
    sending = false;
  }
}

/** Asks about an action on the selection, as its button does. */
export function askAbout(action: string): void {
  void send("/files/ask", new URLSearchParams({ action, dir: currentDir(), chosen: selection().join(" ") }));
}

/** Copies or moves at once. Names and folders are percent-encoded. */
export function transfer(action: string, from: string, names: string[], to: string): void {
  void send("/files/do", new URLSearchParams({ action, dir: from, chosen: names.join(" "), to_shown: to }));
}

export function startActions(): void {
  // A download is sent by the browser itself, and needs the rows that are out of view too.
  document.addEventListener("formdata", (event) => {
    if (event.target === document.getElementById("listing")) event.formData.set("chosen", selection().join(" "));
  });
  document.addEventListener(
    "submit",
    (event) => {
      const form = event.target as HTMLFormElement;
      const button = event.submitter as HTMLButtonElement | null;
      if (!("files" in form.dataset) || button?.id === "download-chosen") return;
      event.preventDefault();
      const body = fields(form);
      if (button?.name) body.set(button.name, button.value);
      void send(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", body);
    },
    { capture: true },
  );
  on("click", "#ask [data-close]", (_, event) => {
    event.preventDefault();
    byId<HTMLDialogElement>("ask").close();
  });
}
