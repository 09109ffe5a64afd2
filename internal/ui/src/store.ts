// Preferences belong to the browser, not to the account.

export type Preference = "theme" | "notify" | "keys";

/** Returns "" for one that is not set, or where the browser forbids storage. */
export function preference(name: Preference): string {
  try {
    return localStorage.getItem(name) ?? "";
  } catch {
    return "";
  }
}

export function setPreference(name: Preference, value: string): void {
  localStorage.setItem(name, value);
}
