// A log is fetched in pieces, by offset, when an update says that it has grown.
import { all, on, onUpdate } from "./dom";

interface Piece {
  lines: string;
  partial: string; // a last line that has not ended yet
  start: number;
  end: number; // of lines
  size: number;
}

/** Older pieces go when a followed log holds more characters than this. */
const mostText = 1 << 20;
const loading = new WeakSet<HTMLElement>();

async function fetchPiece(pre: HTMLElement, range: string): Promise<Piece | undefined> {
  if (loading.has(pre)) return undefined;
  loading.add(pre);
  try {
    const response = await fetch(`${pre.dataset.source}${range}`);
    return response.ok ? ((await response.json()) as Piece) : undefined;
  } catch {
    return undefined;
  } finally {
    loading.delete(pre);
  }
}

function span(piece: Piece): HTMLElement {
  const element = document.createElement("span");
  element.textContent = piece.lines;
  element.dataset.start = String(piece.start);
  return element;
}

async function catchUp(pre: HTMLElement): Promise<void> {
  if (pre.parentElement?.dataset.size === pre.dataset.size) return;
  const end = pre.dataset.end;
  const piece = await fetchPiece(pre, end ? `&from=${end}` : "");
  if (!piece) return;
  const following = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 24;
  const partial = pre.lastElementChild as HTMLElement;
  // After a gap, or when the file began anew, the old text no longer leads up to this.
  if (String(piece.start) !== end) pre.replaceChildren(partial);
  if (piece.lines || pre.children.length === 1) partial.before(span(piece));
  partial.textContent = piece.partial;
  while (following && pre.children.length > 2 && (pre.textContent?.length ?? 0) > mostText) pre.firstElementChild?.remove();
  pre.dataset.end = String(piece.end);
  pre.dataset.size = String(piece.size);
  if (following) pre.scrollTop = pre.scrollHeight;
  // The size may have changed again meanwhile, with no update to follow.
  if (piece.size < Number(pre.parentElement?.dataset.size)) await catchUp(pre);
}

async function showEarlier(button: HTMLElement): Promise<void> {
  const pre = button.closest(".log")?.querySelector<HTMLElement>("pre");
  const piece = pre && (await fetchPiece(pre, `&before=${(pre.firstElementChild as HTMLElement).dataset.start}`));
  if (!piece) return;
  const below = pre.scrollHeight - pre.scrollTop;
  pre.prepend(span({ ...piece, lines: piece.lines + piece.partial }));
  pre.scrollTop = pre.scrollHeight - below - pre.clientHeight / 2;
}

export function startLogs(): void {
  for (const pre of all(".log pre")) pre.scrollTop = pre.scrollHeight;
  onUpdate(() => all(".log pre").forEach(catchUp));
  on("click", "[data-earlier]", showEarlier);
}
