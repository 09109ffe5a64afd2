// Moves between folders without leaving the page, so that uploads go on.
import { byId, debounce, on, toast, update } from "../dom";
import { fragment, Rows } from "./rows";

let rows: Rows | undefined;
let loading: AbortController | undefined;
const listeners: ((moved: boolean) => void)[] = [];

export function currentRows(): Rows | undefined {
  return rows;
}

/** The folder's path, percent-encoded. */
export function currentDir(): string {
  return byId("browser").dataset.dir ?? "";
}

/** Calls listen when rows have been drawn. moved says that they are of another folder or filter. */
export function onRows(listen: (moved: boolean) => void): void {
  listeners.push(listen);
}

// URLSearchParams would damage a path that is not UTF-8, so queries stay text.
function query(without: string[]): string {
  const pairs = location.search.slice(1).split("&");
  const kept = pairs.filter((pair) => pair && !["path", ...without].includes(pair.split("=")[0] ?? ""));
  return [`path=${currentDir()}`, ...kept].join("&");
}

function adopt(moved: boolean): void {
  const box = document.getElementById("rows");
  const tell = (moved: boolean): void => {
    for (const listen of listeners) listen(moved);
  };
  rows = undefined;
  tell(moved);
  if (box) rows = new Rows(box, query(["offset"]), () => tell(false));
  tell(false);
}

async function load(url: string, history: "pushState" | "replaceState" | "stay"): Promise<void> {
  loading?.abort();
  const own = new AbortController();
  loading = own;
  let html: string;
  try {
    const response = await fetch(url, { headers: fragment, signal: own.signal });
    html = await response.text();
    if (response.redirected || response.status === 401) return location.assign(url);
  } catch {
    if (!own.signal.aborted && history !== "stay") toast("Portico cannot be reached.");
    return;
  } finally {
    if (loading === own) loading = undefined;
  }
  const scrolled = rows?.box.scrollTop ?? 0;
  const focused = document.activeElement?.closest("#listing") && (document.activeElement.closest("tr")?.ariaRowIndex ?? "2");
  if (history !== "stay") window.history[history](null, "", url);
  document.getElementById("listing")?.remove();
  update(html);
  for (const box of ["find-below", "find-hidden"].map((id) => document.getElementById(id))) {
    if (box instanceof HTMLInputElement && history === "pushState") box.checked = location.search.includes(`&${box.name}=true`);
  }
  adopt(history !== "stay");
  if (history === "stay" && rows) {
    rows.box.scrollTop = scrolled;
    rows.draw();
  }
  if (focused) {
    const row = history === "stay" ? rows?.box.querySelector(`[aria-rowindex="${focused}"]`) : rows?.box.querySelector("tbody");
    (row?.querySelector<HTMLElement>("[data-row]") ?? rows?.box)?.focus({ preventScroll: true });
  }
}

export function go(url: string): Promise<void> {
  return load(url, "pushState");
}

/** Reads the folder again, and keeps the scroll, the focus and the selection. */
export async function refresh(): Promise<void> {
  if (!loading) await load(location.href, "stay");
}

function applyFilter(): void {
  const filter = byId<HTMLInputElement>("find-text").value;
  let url = `/files?${query(["filter", "hidden", "below", "offset"])}`;
  if (filter) url += `&filter=${encodeURIComponent(filter)}`;
  if (byId<HTMLInputElement>("find-hidden").checked) url += "&hidden=true";
  if (byId<HTMLInputElement>("find-below").checked) url += "&below=true";
  void load(url, "replaceState");
}

export function startFolder(): void {
  adopt(true);
  on("click", "a[data-stay]", (link: HTMLAnchorElement, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    void go(link.href);
  });
  addEventListener("popstate", () => void load(location.href, "replaceState"));
  // Jobs and terminals change files while the user looks elsewhere.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && !location.search.includes("below=true")) void refresh();
  });
  addEventListener("pageshow", (event) => event.persisted && void refresh());
  on("input", "#find", debounce(250, applyFilter));
  on("submit", "#find", (_, event) => {
    event.preventDefault();
    applyFilter();
  });
}
