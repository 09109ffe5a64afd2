import { SearchAddon } from "@xterm/addon-search";
import type { Terminal } from "@xterm/xterm";
import { byId } from "../dom";
import { isDark } from "./theme";

const mostMarks = 1000;

/** Sets up the search of the scrollback, and returns what opens it. */
export function startFind(term: Terminal): () => void {
  const search = new SearchAddon({ highlightLimit: mostMarks });
  term.loadAddon(search);
  const bar = byId("terminal-find");
  const field = byId<HTMLInputElement>("find-text");
  const count = byId("find-count");

  function find(direction: "findNext" | "findPrevious", incremental = false): void {
    const [match, active] = isDark() ? ["#5c4712", "#9a5b00"] : ["#fbe7a8", "#f5b042"];
    const decorations = {
      matchBackground: match,
      matchOverviewRuler: match,
      activeMatchBackground: active,
      activeMatchColorOverviewRuler: active,
    };
    if (!search[direction](field.value, { incremental, decorations })) count.textContent = field.value && "No matches";
  }

  function done(): void {
    bar.hidden = true;
    search.clearDecorations();
    term.focus();
  }

  search.onDidChangeResults(({ resultIndex, resultCount }) => {
    const total = resultCount < mostMarks ? `${resultCount}` : `${mostMarks} or more`;
    if (resultCount > 0) count.textContent = resultIndex < 0 ? total : `${resultIndex + 1} of ${total}`;
  });
  // What the user looks for is most often recent, so the search goes upwards.
  field.oninput = () => find("findPrevious", true);
  field.onkeydown = (event) => {
    if (event.key === "Enter") find(event.shiftKey ? "findNext" : "findPrevious");
  };
  bar.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    done();
  };
  byId("find-previous").onclick = () => find("findPrevious");
  byId("find-next").onclick = () => find("findNext");
  byId("find-done").onclick = done;
  return () => {
    bar.hidden = false;
    field.focus();
    field.select();
  };
}
