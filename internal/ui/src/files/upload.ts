// Uploads by tus. One that loses its connection goes on by itself, and after a
// reload it goes on where it stopped when the same file is dropped again.
import { type DetailedError, Upload } from "tus-js-client";
import { debounce } from "../dom";
import { refresh } from "./folder";
import { fragment } from "./rows";
import { type Button, count, showUploads, size } from "./upload-panel";

export interface Picked {
  files: { path: string; file: File }[];
  emptyFolders: string[];
  unreadable: string[];
}

interface Item {
  dir: string; // percent-encoded
  path: string;
  file: File;
  conflict: string;
  sent: number;
}

/** Leaves most of the browser's six connections to the pages. */
const atOnce = 3;
/** Tries for an hour without progress. */
const retryDelays = [0, 500, 1000, ...Array<number>(1200).fill(3000)];

let waiting: Item[] = [];
let taken: Item[] = [];
let failed: { item?: Item; why: string }[] = [];
const active = new Map<Item, Upload>();
let batch = { files: 0, bytes: 0, doneFiles: 0, doneBytes: 0 };
let offline = false;

function problemOf(error: Error): { status: number; code?: string; detail?: string } {
  const response = (error as DetailedError).originalResponse;
  try {
    return {
      ...(JSON.parse(response?.getBody() ?? "") as { code?: string; detail?: string }),
      status: response?.getStatus() ?? 0,
    };
  } catch {
    return { status: response?.getStatus() ?? 0 };
  }
}

async function begin(item: Item): Promise<void> {
  const end = (): void => {
    active.delete(item);
    batch.doneBytes += item.file.size;
    offline = false;
    pump();
  };
  const upload = new Upload(item.file, {
    endpoint: "/files/uploads",
    metadata: { path: item.dir, relativePath: item.path, conflict: item.conflict },
    fingerprint: async () => ["portico", item.dir, item.path, item.file.size, item.file.lastModified, item.conflict].join("|"),
    removeFingerprintOnSuccess: true,
    // A small file takes one request, and is not worth remembering.
    uploadDataDuringCreation: item.file.size < 1 << 20,
    storeFingerprintForResuming: item.file.size >= 1 << 20,
    retryDelays,
    onShouldRetry: (error) => {
      const { status, code } = problemOf(error);
      const passing = [0, 423, 502, 503, 504].includes(status) || (status === 409 && code !== "file_exists");
      offline = passing;
      draw();
      return passing;
    },
    onProgress: (sent) => {
      offline = false;
      item.sent = sent;
      draw();
    },
    onSuccess: () => {
      batch.doneFiles++;
      refreshSoon();
      end();
    },
    onError: (error) => {
      const { status, code, detail } = problemOf(error);
      if (code === "file_exists") taken.push(item);
      else
        failed.push({ item, why: detail ?? `${item.path}: ${status === 401 ? "you are signed out" : "it could not be sent"}.` });
      end();
    },
  });
  active.set(item, upload);
  const [earlier] = await upload.findPreviousUploads();
  if (earlier) upload.resumeFromPreviousUpload(earlier);
  if (active.has(item)) upload.start();
}

function pump(): void {
  while (active.size < atOnce && waiting.length > 0) void begin(waiting.pop() as Item);
  if (active.size === 0) forgetSoon();
  draw();
}

function add(items: Item[]): void {
  if (active.size === 0) batch = { files: 0, bytes: 0, doneFiles: 0, doneBytes: 0 };
  for (const item of items) {
    batch.files++;
    batch.bytes += item.file.size;
  }
  waiting = [...items.map((item) => ({ ...item, sent: 0 })).reverse(), ...waiting];
  pump();
}

function cancel(): void {
  waiting = [];
  for (const upload of active.values()) upload.abort(true).then(refreshSoon, () => undefined);
  active.clear();
  offline = false;
  pump();
}

function settleTaken(conflict: string): void {
  const items = taken.map((item) => ({ ...item, conflict }));
  taken = [];
  add(conflict === "skip" ? [] : items);
}

function settleFailed(again: boolean): void {
  const items = failed.flatMap(({ item }) => (again && item ? [item] : []));
  failed = [];
  add(items);
}

const refreshSoon = debounce(300, () => void refresh());
const forgetSoon = debounce(8000, () => {
  if (active.size === 0) batch.doneFiles = 0;
  draw();
});

function draw(): void {
  const sent = [...active.keys()].reduce((sum, item) => sum + item.sent, batch.doneBytes);
  const button = (label: string, press: () => void): Button => ({ label, press });
  showUploads([
    active.size > 0 && {
      id: "uploading",
      title: `Uploading ${batch.files === 1 ? [...active.keys()][0]?.path : count(batch.files, "file")}`,
      share: sent / Math.max(batch.bytes, 1),
      lines: [offline ? "The connection is lost. The upload goes on when it is back." : `${size(sent)} of ${size(batch.bytes)}`],
      buttons: [button("Cancel", cancel)],
    },
    active.size === 0 &&
      batch.doneFiles > 0 && { id: "uploaded", title: `Uploaded ${count(batch.doneFiles, "file")}`, lines: [], buttons: [] },
    taken.length > 0 && {
      id: "upload-taken",
      title: taken.length === 1 ? "A file of that name is there already" : `${count(taken.length, "file")} are there already`,
      lines: taken.slice(0, 4).map((item) => item.path),
      buttons: [
        button("Replace", () => settleTaken("replace")),
        button("Keep both", () => settleTaken("keep_both")),
        button("Leave out", () => settleTaken("skip")),
      ],
    },
    failed.length > 0 && {
      id: "upload-failed",
      title: `${count(failed.length, "file")} could not be uploaded`,
      lines: failed.slice(0, 3).map(({ why }) => why),
      buttons: [button("Try again", () => settleFailed(true)), button("Dismiss", () => settleFailed(false))],
    },
  ]);
}

/** Uploads into the folder dir, which is percent-encoded. */
export function upload(dir: string, picked: Picked): void {
  failed.push(...picked.unreadable.map((path) => ({ why: `${path}: the browser cannot read it.` })));
  if (picked.emptyFolders.length > 0) {
    const body = new URLSearchParams({ action: "folders", dir, chosen: picked.emptyFolders.map(encodeURIComponent).join(" ") });
    const report = (made: boolean): void => {
      if (!made) failed.push({ why: "The empty folders could not be made." });
      draw();
      refreshSoon();
    };
    fetch("/files/do", { method: "POST", body, headers: fragment }).then(
      (response) => report(response.ok),
      () => report(false),
    );
  }
  add(picked.files.map(({ path, file }) => ({ dir, path, file, conflict: "", sent: 0 })));
}

addEventListener("beforeunload", (event) => {
  if (active.size > 0) event.preventDefault();
});
