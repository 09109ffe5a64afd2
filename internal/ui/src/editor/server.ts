// Reading and saving, and the notice that says why one failed.
import { byId } from "../dom";
import type { Snapshot } from "./drafts";

export interface Trouble {
  code: string;
  what: string;
  next: string;
  /** What is on disk, when the file has changed. */
  version?: string;
}

const absent = "absent";
const patienceMs = 60_000;

async function call(url: string, init: RequestInit): Promise<Snapshot | Trouble> {
  try {
    const signal = AbortSignal.timeout(patienceMs);
    const response = await fetch(url, { ...init, signal, headers: { Accept: "application/json" } });
    if (response.status === 401) {
      const next = "Sign in from another tab with `portico open`, and try again. Your text is still here.";
      return { code: "signed_out", what: "You are signed out.", next };
    }
    const answer = (await response.json()) as Snapshot | Trouble;
    if (response.ok || "what" in answer) return answer;
  } catch {
    // Whatever answered, if anything did, was not the editor's server.
  }
  const next = "Check that it runs and that your connection is up, and try again. Your text is still here.";
  return { code: "no_answer", what: "Portico does not answer.", next };
}

export function read(url: string): Promise<Snapshot | Trouble> {
  return call(url, {});
}

/** Saves over the snapshot's version, and no other. */
export function write(url: string, { body: text, ...rest }: Snapshot): Promise<Snapshot | Trouble> {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...rest, text })) body.set(name, value);
  return call(url, { method: "POST", body });
}

export function showTrouble(trouble: Trouble): void {
  const changed = trouble.code === "file_changed";
  byId("trouble-what").textContent = trouble.what;
  byId("trouble-next").replaceChildren(
    ...trouble.next
      .split("`")
      .map((part, i) => (i % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part)),
  );
  byId<HTMLButtonElement>("overwrite").value = trouble.version ?? "";
  byId("overwrite").hidden = !changed;
  for (const id of ["reload", "compare"]) byId(id).hidden = !changed || trouble.version === absent;
  byId("convert").hidden = trouble.code !== "unencodable";
  byId("trouble").hidden = false;
  // The focus goes to no button, so that a key typed meanwhile chooses nothing.
  byId("trouble").focus();
}
