// CodeMirror, with the bar below it.
import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { highlightSelectionMatches, openSearchPanel, search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { tagHighlighter, tags } from "@lezer/highlight";
import { byId } from "../dom";
import { languageOf } from "./languages";

// The colours are in editor.css.
const highlighter = tagHighlighter([
  { tag: [tags.keyword, tags.processingInstruction], class: "code-keyword" },
  { tag: [tags.string, tags.monospace], class: "code-string" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom, tags.attributeName], class: "code-value" },
  { tag: [tags.comment, tags.meta], class: "code-comment" },
  {
    tag: [
      tags.definition(tags.variableName),
      tags.definition(tags.propertyName),
      tags.function(tags.variableName),
      tags.standard(tags.variableName),
      tags.link,
    ],
    class: "code-name",
  },
  { tag: [tags.heading, tags.strong], class: "code-strong" },
  { tag: tags.emphasis, class: "code-emphasis" },
]);

const language = new Compartment();
const wrapping = new Compartment();
const locked = new Compartment();

/** Follows the file's first indented line. */
function indentOf(body: string, file: string): string {
  if (/^(gnu)?makefile$|\.(mk|tsv|tab)$/i.test(file)) return "\t";
  return /^(\t| {2,4})(?=\S)/m.exec(body)?.[1] ?? (file.endsWith(".py") ? "    " : "  ");
}

async function chooseLanguage(view: EditorView, file: string): Promise<void> {
  const chosen = languageOf(file, view.state.doc.line(1).text);
  const name = chosen?.name ?? "Plain text";
  const label = byId("language");
  if (label.textContent === name) return;
  label.textContent = name;
  const extension = await chosen?.load().catch(() => []); // the text can be edited without colours
  if (label.textContent === name) view.dispatch({ effects: language.reconfigure(extension ?? []) });
}

function showCursor({ doc, selection }: EditorState): void {
  const line = doc.lineAt(selection.main.head);
  byId("cursor").textContent = `Line ${line.number}, column ${selection.main.head - line.from + 1}`;
}

export function createView(body: string, file: string, changed: () => void): EditorView {
  const parent = byId("editor");
  const view = new EditorView({
    parent,
    doc: body,
    extensions: [
      lineNumbers(),
      highlightActiveLine(),
      highlightActiveLineGutter(),
      highlightSpecialChars({ addSpecialChars: /\u00a0/ }), // a pasted no-break space breaks a script unseen
      highlightSelectionMatches(),
      history(),
      indentOnInput(),
      indentUnit.of(indentOf(body, file)),
      bracketMatching(),
      search({ top: true }),
      syntaxHighlighting(highlighter),
      keymap.of([...searchKeymap, ...defaultKeymap, ...historyKeymap, indentWithTab]),
      [language, wrapping, locked].map((part) => part.of([])),
      EditorView.contentAttributes.of({ "aria-label": `Text of ${file}`, "aria-describedby": "way-out", tabindex: "0" }),
      EditorView.updateListener.of((update) => {
        showCursor(update.state);
        if (!update.docChanged) return;
        changed();
        void chooseLanguage(update.view, file);
      }),
    ],
  });
  showCursor(view.state);
  void chooseLanguage(view, file);
  byId("find").addEventListener("click", () => openSearchPanel(view));
  const wrap = byId<HTMLInputElement>("wrap");
  wrap.addEventListener("change", () =>
    view.dispatch({ effects: wrapping.reconfigure(wrap.checked ? EditorView.lineWrapping : []) }),
  );
  return view;
}

export function setReadOnly(view: EditorView, readOnly: boolean): void {
  view.dispatch({ effects: locked.reconfigure(EditorState.readOnly.of(readOnly)) });
}

/** Replaces the whole text, in one step that Undo takes back. */
export function replaceText(view: EditorView, body: string): void {
  view.dispatch({
    changes: { from: 0, to: view.state.doc.length, insert: body },
    selection: { anchor: Math.min(view.state.selection.main.head, body.length) },
    annotations: isolateHistory.of("full"),
  });
}
