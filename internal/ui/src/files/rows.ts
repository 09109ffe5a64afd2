// Shows a folder of any length. Only the rows in view are in the page; they are
// fetched in blocks, and two spacers stand for the rest.

/** Browsers cannot scroll much further than this, so a longer list moves faster than the scroll bar. */
const mostHeight = 8_000_000;
const spare = 12;
const blocksKept = 30;

export const fragment = { "Portico-Fragment": "true" };

function spacer(): HTMLTableRowElement {
  const row = document.createElement("tr");
  row.className = "spacer";
  row.ariaHidden = "true";
  return row;
}

export function indexOf(row: Element): number {
  return Number(row.ariaRowIndex) - 2;
}

export class Rows {
  readonly total: number;
  private readonly size: number;
  private readonly body: HTMLTableSectionElement;
  private readonly blocks = new Map<number, HTMLTableRowElement[]>();
  private readonly above = spacer();
  private readonly below = spacer();
  private fetching: Promise<boolean> | undefined;

  /** shown is called whenever other rows have come into the page. */
  constructor(
    readonly box: HTMLElement,
    private readonly query: string,
    private readonly shown: () => void,
  ) {
    const { total, block, offset } = (box.closest("form") as HTMLElement).dataset;
    this.total = Number(total);
    this.size = Number(block);
    this.body = box.querySelector("tbody") as HTMLTableSectionElement;
    if (Number(offset) % this.size === 0) this.blocks.set(Number(offset) / this.size, [...this.body.rows]);
    this.body.prepend(this.above);
    this.body.append(this.below);
    box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(box);
    this.draw();
  }

  private get rowHeight(): number {
    return 2.25 * Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
  }

  /** The rows that fit below the header, and the list's height. */
  private get shape(): { fit: number; height: number; range: number } {
    const height = Math.min(this.total * this.rowHeight, mostHeight);
    const view = this.box.clientHeight - this.rowHeight;
    return { fit: view / this.rowHeight, height, range: Math.max(height - view, 1) };
  }

  private row(index: number): HTMLTableRowElement | undefined {
    return this.blocks.get(Math.floor(index / this.size))?.[index % this.size];
  }

  draw(): void {
    if (!this.box.isConnected) return;
    const { fit, height, range } = this.shape;
    const scrolled = Math.min(this.box.scrollTop, range);
    const top = (scrolled / range) * Math.max(this.total - fit, 0);
    const at = (index: number): number => scrolled + (index - top) * this.rowHeight;
    // A short list is all there, so that the browser's own search finds everything.
    const margin = this.total <= this.size ? this.total : spare;
    let first = Math.max(Math.floor(top) - margin, 0);
    let end = Math.min(Math.ceil(top + fit) + margin, this.total);
    while (at(first) < -1 && first < top) first++;
    while (at(end) > height + 1 && end > top + fit) end--;

    const missing = [Math.floor(top), end - 1, first].find((index) => !this.blocks.has(Math.floor(index / this.size)));
    if (missing !== undefined && !this.fetching) void this.fetch(missing).then((came) => came && this.draw());
    while (first < end && !this.row(first)) first++;
    const wanted: HTMLTableRowElement[] = [];
    for (let row = this.row(first); row && first + wanted.length < end; row = this.row(first + wanted.length)) wanted.push(row);
    this.place(wanted);
    this.above.style.height = `${Math.max(at(first), 0)}px`;
    this.below.style.height = `${Math.max(height - at(first + wanted.length), 0)}px`;
    this.shown();
  }

  /** Moves no row that stays, as that would take its focus. */
  private place(wanted: HTMLTableRowElement[]): void {
    const keep = new Set([this.above, this.below, ...wanted]);
    for (const row of [...this.body.rows].filter((row) => !keep.has(row))) {
      if (row.contains(document.activeElement)) this.box.focus({ preventScroll: true });
      row.remove();
    }
    let last = this.above;
    for (const row of wanted) {
      if (last.nextElementSibling !== row) last.after(row);
      last = row;
    }
  }

  private fetch(index: number): Promise<boolean> {
    const block = Math.floor(index / this.size);
    const load = async (): Promise<boolean> => {
      const response = await fetch(`/files/rows?${this.query}&offset=${block * this.size}`);
      if (!response.ok) return false;
      const holder = document.createElement("tbody");
      holder.innerHTML = await response.text();
      this.blocks.set(block, [...holder.rows]);
      if (this.blocks.size > blocksKept) this.blocks.delete(this.blocks.keys().next().value as number);
      return true;
    };
    this.fetching = load()
      .catch(() => false)
      .finally(() => {
        this.fetching = undefined;
      });
    return this.fetching;
  }

  /** Scrolls to a row and gives it the focus. */
  async focus(wanted: number): Promise<void> {
    const index = Math.max(Math.min(wanted, this.total - 1), 0);
    if (!this.row(index)) await this.fetching;
    if (!this.row(index)) await this.fetch(index);
    const { fit, range } = this.shape;
    const perRow = range / Math.max(this.total - fit, 1);
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, (index + 1 - fit) * perRow), index * perRow);
    this.draw();
    this.row(index)?.querySelector<HTMLElement>("[data-row]")?.focus({ preventScroll: true });
  }

  /**
   * Returns the encoded names of the rows from first to last, or nothing if the
   * folder has changed so that they would not be the rows that the user saw.
   */
  async names(first: number, last: number): Promise<string[] | undefined> {
    const shown = Array.from({ length: last - first + 1 }, (_, i) => this.row(first + i)?.querySelector("input")?.value);
    if (shown.every((name) => name !== undefined)) return shown;
    // At the folder's end, one name more than expected shows that it has grown.
    const limit = shown.length + (last === this.total - 1 ? 1 : 0);
    const response = await fetch(`/files/names?${this.query}&offset=${first}&limit=${limit}`);
    const names = response.ok ? ((await response.json()) as string[]) : [];
    return names.length === shown.length && shown.every((name, i) => name === undefined || name === names[i]) ? names : undefined;
  }

  /** Reports whether every row is in the page. */
  get whole(): boolean {
    return this.body.rows.length - 2 === this.total;
  }
}
