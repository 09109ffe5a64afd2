// Runs before the first paint, so that a chosen theme does not flash.
import { preference } from "./store";

document.documentElement.dataset.theme = preference("theme");
document.documentElement.dataset.script = "";
