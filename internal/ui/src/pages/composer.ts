// A form on a live page follows the server until it is touched. From then on it is the user's.
for (const type of ["focusin", "input", "submit"]) {
  document.addEventListener(type, (event) => {
    const form = event.target instanceof Element ? event.target.closest("form[data-edited-stays]") : null;
    form?.setAttribute("data-keep", "");
    if (type === "input" && event.target instanceof Element)
      event.target.closest("#options, #manifest")?.setAttribute("data-changed", "");
  });
}

export {};
