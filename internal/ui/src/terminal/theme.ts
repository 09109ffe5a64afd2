import type { ITheme, Terminal } from "@xterm/xterm";
import { byId } from "../dom";

const names = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"] as const;
const palettes = {
  light: {
    normal: ["#171a21", "#b3231e", "#136c3b", "#835200", "#0b5cad", "#8a2fa8", "#0b6b78", "#d5d9e0"],
    bright: ["#575f6e", "#d02f28", "#17803f", "#966300", "#1f6fd0", "#a23bc4", "#0e7d8c", "#ffffff"],
    selection: "#c9ccfb",
  },
  dark: {
    normal: ["#21252d", "#f47c74", "#57c785", "#e0ac48", "#68aaf5", "#c994ee", "#55c3d3", "#cfd3dc"],
    bright: ["#8d96a6", "#ff9a92", "#6cd699", "#f0bd5b", "#8cc4ff", "#dcaefc", "#7adbe8", "#ffffff"],
    selection: "#3d4184",
  },
};

const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark(): boolean {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : system.matches;
}

function theme(): ITheme {
  const { normal, bright, selection } = palettes[isDark() ? "dark" : "light"];
  const { color, backgroundColor } = getComputedStyle(byId("terminal"));
  const colours = names.flatMap((name, i) => [
    [name, normal[i]],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, bright[i]],
  ]);
  return {
    ...Object.fromEntries(colours),
    foreground: color,
    background: backgroundColor,
    cursor: color,
    cursorAccent: backgroundColor,
    selectionBackground: selection,
  };
}

/** Gives the terminal the page's colours, now and whenever they change. */
export function followTheme(term: Terminal): void {
  let dark: boolean | undefined;
  const apply = () => {
    if (dark !== isDark()) term.options.theme = theme();
    dark = isDark();
  };
  apply();
  system.addEventListener("change", apply);
  new MutationObserver(apply).observe(document.documentElement, { attributeFilter: ["data-theme"] });
}
