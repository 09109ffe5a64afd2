// Rows dragged onto a folder move there. Files from outside the browser are uploaded.
import { all, byId, on, toast } from "../dom";
import { transfer } from "./actions";
import { currentDir } from "./folder";
import { nameOf, select, selection } from "./selection";
import type { Picked } from "./upload";

const ownType = "application/x-portico-files";
let dragged: { dir: string; names: string[] } | undefined;

async function upload(dir: string, picked: Picked): Promise<void> {
  (await import("./upload")).upload(dir, picked);
}

async function walk(entry: FileSystemEntry, into: Picked): Promise<void> {
  const path = entry.fullPath.slice(1);
  try {
    if (entry.isFile) {
      into.files.push({ path, file: await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail)) });
      return;
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const next = (): Promise<FileSystemEntry[]> => new Promise((done, fail) => reader.readEntries(done, fail));
    let batch = await next();
    if (batch.length === 0) into.emptyFolders.push(path);
    for (; batch.length > 0; batch = await next()) {
      for (const child of batch) await walk(child, into);
    }
  } catch {
    into.unreadable.push(path);
  }
}

async function uploadDropped(dir: string, data: DataTransfer): Promise<void> {
  const picked: Picked = { files: [], emptyFolders: [], unreadable: [] };
  // The items are gone after the first await.
  const items = [...data.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  for (const { entry, file } of items) {
    if (entry) await walk(entry, picked);
    else if (file) picked.files.push({ path: file.name, file });
  }
  await upload(dir, picked);
}

/** Returns what a drop here would go into. */
function targetOf(event: DragEvent): HTMLElement | undefined {
  // No dragend comes from a row that has scrolled out of the page.
  if (!event.dataTransfer?.types.includes(ownType)) dragged = undefined;
  const folder = (event.target as Element).closest?.<HTMLElement>("[data-folder]") ?? undefined;
  if (dragged)
    return folder?.dataset.folder === dragged.dir || (folder && dragged.names.includes(nameOf(folder))) ? undefined : folder;
  return event.dataTransfer?.types.includes("Files") ? (folder ?? document.getElementById("listing") ?? undefined) : undefined;
}

function highlight(target?: HTMLElement): void {
  for (const other of all(".dropping")) other.classList.toggle("dropping", other === target);
  target?.classList.add("dropping");
}

export function startDragging(): void {
  on("dragstart", "#rows tbody tr", (row, event) => {
    if (!selection().includes(nameOf(row))) select([nameOf(row)]);
    dragged = { dir: currentDir(), names: selection() };
    event.dataTransfer?.setData(ownType, "rows");
  });
  document.addEventListener("dragend", () => {
    dragged = undefined;
    highlight();
  });
  document.addEventListener("dragleave", (event) => !event.relatedTarget && highlight());
  for (const type of ["dragenter", "dragover"] as const) {
    document.addEventListener(type, (event) => {
      const target = targetOf(event);
      highlight(target);
      if (!target || !event.dataTransfer) return;
      event.preventDefault();
      event.dataTransfer.dropEffect = dragged && !event.ctrlKey && !event.altKey ? "move" : "copy";
    });
  }
  document.addEventListener("drop", (event) => {
    const target = targetOf(event);
    highlight();
    if (!target || !event.dataTransfer) return;
    event.preventDefault();
    const to = target.dataset.folder ?? currentDir();
    if (dragged) transfer(event.ctrlKey || event.altKey ? "copy" : "move", dragged.dir, dragged.names, to);
    else uploadDropped(to, event.dataTransfer).catch(() => toast("Portico cannot be reached."));
  });

  on("click", "[data-pick]", (button) => {
    button.closest<HTMLElement>("[popover]")?.hidePopover();
    byId(button.dataset.pick ?? "").click();
  });
  on("change", "input[type=file]", (input: HTMLInputElement) => {
    const files = [...(input.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
    input.value = "";
    upload(currentDir(), { files, emptyFolders: [], unreadable: [] }).catch(() => toast("Portico cannot be reached."));
  });
}
