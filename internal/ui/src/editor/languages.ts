// Each language is a chunk of its own, loaded when a file needs it.
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";

interface Language {
  name: string;
  file: RegExp;
  program?: RegExp;
  load(): Promise<Extension>;
}

const languages: Language[] = [
  {
    name: "Shell",
    file: /\.(sh|bash|zsh|ksh|slurm|sbatch|pbs|bashrc|zshrc|bash_\w+|profile)$/i,
    program: /^#!.*\b(ba|z|k|da)?sh\b|^#SBATCH/,
    load: async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/shell")).shell),
  },
  {
    name: "Python",
    file: /\.(py|pyi|smk)$|^Snakefile$/i,
    program: /^#!.*\bpython/,
    load: async () => (await import("@codemirror/lang-python")).python(),
  },
  {
    name: "R",
    file: /\.(r|rprofile)$/i,
    program: /^#!.*\bRscript\b/,
    load: async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/r")).r),
  },
  {
    name: "YAML",
    file: /\.(ya?ml|condarc)$/i,
    load: async () => (await import("@codemirror/lang-yaml")).yaml(),
  },
  {
    name: "Markdown",
    file: /\.(md|markdown|rmd|qmd)$/i,
    load: async () => (await import("@codemirror/lang-markdown")).markdownLanguage,
  },
];

/** The first line comes before the name, as a .slurm file may be in Python. */
export function languageOf(file: string, firstLine: string): Language | undefined {
  return languages.find((l) => l.program?.test(firstLine.slice(0, 200))) ?? languages.find((l) => l.file.test(file));
}
