// The buttons below a terminal, and their keys. All other keys are the program's.
import type { Terminal } from "@xterm/xterm";
import { byId, toast } from "../dom";

const readerSetting = "terminal-reader";

async function copy(term: Terminal): Promise<void> {
  term.focus();
  if (!term.hasSelection()) return toast("Select some text first. Hold Shift if the program takes the mouse.");
  try {
    await navigator.clipboard.writeText(term.getSelection());
    toast("Copied.");
  } catch {
    toast("The browser does not let this page copy. Right-click the selection instead.");
  }
}

async function paste(term: Terminal): Promise<void> {
  term.focus();
  try {
    term.paste(await navigator.clipboard.readText());
  } catch {
    toast("The browser does not let this page read the clipboard. Press Ctrl+Shift+V, or Cmd+V.");
  }
}

function startScreenReader(term: Terminal): void {
  const box = byId<HTMLInputElement>("screen-reader");
  try {
    box.checked = localStorage.getItem(readerSetting) === "on";
  } catch {
    // The browser forbids storage.
  }
  term.options.screenReaderMode = box.checked;
  box.onchange = () => {
    term.options.screenReaderMode = box.checked;
    localStorage.setItem(readerSetting, box.checked ? "on" : "");
  };
}

export function startTools(term: Terminal, find: () => void): void {
  const actions: Record<string, () => void> = {
    f: find,
    c: () => void copy(term),
    x: () => byId("find").focus(),
  };
  byId("find").onclick = find;
  byId("copy").onclick = () => void copy(term);
  byId("paste").onclick = () => void paste(term);
  startScreenReader(term);
  term.attachCustomKeyEventHandler((event) => {
    // On a layout without Latin letters, the key's place counts.
    const letter = (/^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
    const ours = !event.altKey && ((event.ctrlKey && event.shiftKey) || (event.metaKey && letter === "f"));
    const action = ours ? actions[letter] : undefined;
    if (action && event.type === "keydown") {
      event.preventDefault();
      action();
    }
    // The browser pastes by itself, and needs no permission for that.
    return !action && !(ours && letter === "v");
  });
}
