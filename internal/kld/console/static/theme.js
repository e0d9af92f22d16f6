// Light or dark follows the system, until the visitor chooses. This runs before the page is drawn, so that it does not flash.
(() => {
  const root = document.documentElement;
  const chosen = localStorage.getItem("kld-theme");
  if (chosen) root.dataset.theme = chosen;

  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;

    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    localStorage.setItem("kld-theme", root.dataset.theme);
  });
})();
