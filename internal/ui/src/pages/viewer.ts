// Small comforts for the previews, which all work without them.
import { byId } from "../dom";

const picture = document.querySelector<HTMLImageElement>("#picture");
picture?.decode().then(
  () => {
    byId("dimensions").textContent = `${picture.naturalWidth} × ${picture.naturalHeight} pixels`;
  },
  () => {
    byId("unshown").hidden = false;
    picture.closest("figure")?.remove();
  },
);

document.querySelector("#enlarge")?.addEventListener("click", () => void byId("report").requestFullscreen());

// The Markdown frame runs no script, so it is told the theme from here.
const markdown = document.querySelector<HTMLIFrameElement>("#markdown");
if (markdown) {
  const passTheme = () =>
    markdown.contentDocument?.documentElement?.setAttribute("data-theme", document.documentElement.dataset.theme ?? "");
  markdown.addEventListener("load", passTheme);
  new MutationObserver(passTheme).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  passTheme();
}
